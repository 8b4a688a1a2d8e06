//! The ptrace requests, and waiting for the threads that the calling thread traces.

#![allow(unsafe_code)]

use std::sync::Once;
use std::time::Duration;
use std::{io, mem, ptr};

use super::clock;
use crate::{Thread, signals};

/// The general registers, as the kernel lays them out.
pub type Registers = libc::user_regs_struct;

/// Why a traced thread is stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// This signal is about to be delivered.
    Signal(i32),
    /// Its clock has fired. The signal is dropped.
    Clock,
    /// We interrupted it, or it was continued.
    Interrupt,
    /// It has started another program.
    Exec,
    /// It has forked. The child is traced too, and has not begun to run.
    Fork,
    /// Job control stops its process.
    Group,
    /// It enters or leaves a system call.
    SystemCall,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Stopped(u32, Stop),
    Timeout,
    /// No traced thread is left.
    Gone,
}

fn request(request: u32, thread: u32, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: each caller passes either plain numbers or a buffer of the size that its request uses.
    match unsafe { libc::syscall(libc::SYS_ptrace, request, thread, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// What becomes of a child that a traced thread forks.
#[derive(Debug, Clone, Copy)]
pub enum Forks {
    Free,
    /// It waits until our thread ends, so it can neither end nor trace its parent while that is traced.
    Held,
}

pub fn seize(thread: u32, forks: Forks) -> io::Result<()> {
    let forks = if let Forks::Held = forks { libc::PTRACE_O_TRACEFORK } else { 0 };
    let options = libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACEEXEC | forks;
    request(libc::PTRACE_SEIZE as _, thread, 0, options as usize)
}

pub fn interrupt(thread: u32) -> io::Result<()> {
    request(libc::PTRACE_INTERRUPT as _, thread, 0, 0)
}

/// How a stopped thread goes on.
#[derive(Debug, Clone, Copy)]
pub enum Resume {
    Run,
    ToSystemCall,
    OneInstruction,
    Untraced,
}

/// Lets a thread go on from `stop`, and delivers the signal that it was stopped for.
pub fn resume(thread: u32, how: Resume, stop: Stop) -> io::Result<()> {
    let signal = if let Stop::Signal(signal) = stop { signal } else { 0 };
    let how = match how {
        Resume::Run => libc::PTRACE_CONT,
        Resume::ToSystemCall => libc::PTRACE_SYSCALL,
        Resume::OneInstruction => libc::PTRACE_SINGLESTEP,
        Resume::Untraced => libc::PTRACE_DETACH,
    };
    request(how as _, thread, 0, signal as usize)
}

pub fn registers(thread: u32) -> io::Result<Registers> {
    // SAFETY: all zeros is valid for a struct of integers.
    let mut registers: Registers = unsafe { mem::zeroed() };
    request(libc::PTRACE_GETREGS as _, thread, 0, &raw mut registers as usize).map(|()| registers)
}

pub fn set_registers(thread: u32, registers: &Registers) -> io::Result<()> {
    request(libc::PTRACE_SETREGS as _, thread, 0, ptr::from_ref(registers) as usize)
}

pub fn read_xsave(thread: u32, area: &mut [u8]) -> io::Result<()> {
    const NT_X86_XSTATE: usize = 0x202;
    let mut buffer = libc::iovec { iov_base: area.as_mut_ptr().cast(), iov_len: area.len() };
    request(libc::PTRACE_GETREGSET as _, thread, NT_X86_XSTATE, &raw mut buffer as usize)
}

/// A `siginfo_t`.
#[derive(Default, Clone, Copy)]
#[repr(C)]
pub struct SignalInfo {
    pub signal: i32,
    error: i32,
    pub code: i32,
    padding: u32,
    /// The process that sent it, or the child that it tells of.
    pub sender: u32,
    rest: [u32; 27],
}

const _: () = assert!(size_of::<SignalInfo>() == size_of::<libc::siginfo_t>());

/// That of the signal that a thread is stopped for.
pub fn signal_info(thread: u32) -> io::Result<SignalInfo> {
    let mut info = SignalInfo::default();
    request(libc::PTRACE_GETSIGINFO as _, thread, 0, &raw mut info as usize).map(|()| info)
}

pub fn set_signal_info(thread: u32, info: &SignalInfo) -> io::Result<()> {
    request(libc::PTRACE_SETSIGINFO as _, thread, 0, ptr::from_ref(info) as usize)
}

pub fn send(thread: Thread, signal: i32) {
    // SAFETY: the call takes only numbers.
    unsafe { libc::syscall(libc::SYS_tgkill, thread.process, thread.id, signal) };
}

/// Whether any signal waits for the whole process of a stopped thread.
pub fn has_shared_signal(thread: u32) -> bool {
    let range =
        libc::ptrace_peeksiginfo_args { off: 0, flags: libc::PTRACE_PEEKSIGINFO_SHARED, nr: 1 };
    let mut info = mem::MaybeUninit::<libc::siginfo_t>::uninit();
    // SAFETY: the kernel reads the range, and fills the one `siginfo_t` that it asks for.
    unsafe {
        libc::syscall(libc::SYS_ptrace, libc::PTRACE_PEEKSIGINFO, thread, &range, &mut info) > 0
    }
}

/// Looks for a stop without collecting it, so that its signal survives our death. Waits for at most
/// `patience`, or for ever.
pub fn peek(patience: Option<Duration>) -> Event {
    let _alarm = patience.filter(|patience| !patience.is_zero()).map(Alarm::set);
    let no_hang = if patience == Some(Duration::ZERO) { libc::WNOHANG } else { 0 };
    let is_clock = |thread| signal_info(thread).is_ok_and(|info| info.code == clock::SIGNAL_CODE);
    let (thread, stop) = match wait(libc::P_ALL, 0, libc::WNOWAIT | no_hang) {
        Event::Stopped(thread, Stop::Signal(libc::SIGSTOP)) if is_clock(thread) => {
            (thread, Stop::Clock)
        }
        Event::Stopped(thread, Stop::Exec) => (thread, Stop::Exec),
        event => return event,
    };
    // Once collected, the clock's signal is dropped if we die, and a new id takes requests.
    collect(thread);
    Event::Stopped(thread, stop)
}

/// Like [`peek`], but passes over the children of `thread`, which stay held.
pub fn peek_at(thread: Thread, patience: Duration) -> Event {
    loop {
        match peek(Some(patience)) {
            // An `exec` may have given it the id of its first thread.
            Event::Stopped(id, _) if id != thread.id && id != thread.process => collect(id),
            event => return event,
        }
    }
}

fn collect(thread: u32) {
    wait(libc::P_PID, thread, libc::WNOHANG);
}

/// Waits for the traced thread, however long it takes.
pub fn next_stop() -> io::Result<Stop> {
    loop {
        match peek(None) {
            Event::Stopped(_, stop) => return Ok(stop),
            Event::Timeout => {}
            Event::Gone => return Err(io::ErrorKind::NotFound.into()),
        }
    }
}

/// Makes a [`peek`] on another of our threads time out now.
pub fn end_wait_of(waiter: u32) {
    send(Thread { process: std::process::id(), id: waiter }, alarm_signal());
}

fn wait(kind: libc::idtype_t, id: u32, options: i32) -> Event {
    // Ends are not asked for: they stay for the real parent, which may be our main thread.
    let options = options | libc::WSTOPPED | libc::__WALL | libc::__WNOTHREAD;
    // SAFETY: all zeros is a valid `siginfo_t`, which the call fills as for `SIGCHLD` or not at all.
    let (result, thread, status) = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        (libc::waitid(kind, id, &mut info, options), info.si_pid() as u32, info.si_status())
    };
    if result != 0 && io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
        return Event::Gone;
    }
    let stop = match (status >> 8, status & 0xff) {
        _ if thread == 0 => return Event::Timeout,
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Stop::SystemCall,
        (0, signal) => Stop::Signal(signal),
        (libc::PTRACE_EVENT_EXEC, _) => Stop::Exec,
        (libc::PTRACE_EVENT_FORK, _) => Stop::Fork,
        (_, libc::SIGTRAP) => Stop::Interrupt,
        _ => Stop::Group,
    };
    Event::Stopped(thread, stop)
}

/// A signal that does nothing but interrupt a wait.
fn alarm_signal() -> i32 {
    extern "C" fn wake(_: i32) {}
    static HANDLER: Once = Once::new();
    // SAFETY: the handler does nothing, and all zeros is a valid `sigaction`.
    HANDLER.call_once(|| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = wake as *const () as usize;
        libc::sigaction(signals::reserved(), &action, ptr::null_mut());
    });
    signals::reserved()
}

/// Interrupts the calling thread's wait, since `waitid` has no timeout.
struct Alarm(Option<libc::timer_t>);

impl Alarm {
    fn set(delay: Duration) -> Self {
        let signal = alarm_signal();
        // It repeats, in case it first fires before the wait begins.
        let period = libc::itimerspec {
            it_interval: signals::timespec(delay),
            it_value: signals::timespec(delay),
        };
        // SAFETY: all zeros is a valid `sigevent`, and the timer is used only if it was made.
        unsafe {
            signals::change_mask(libc::SIG_UNBLOCK, &signals::set_of([signal]));
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = signal;
            event.sigev_notify_thread_id = libc::gettid();
            let mut timer = ptr::null_mut();
            let is_made = libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0;
            Self(is_made.then(|| {
                libc::timer_settime(timer, 0, &period, ptr::null_mut());
                timer
            }))
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if let Some(timer) = self.0 {
            // SAFETY: it was made by `set`, and is deleted only here.
            unsafe { libc::timer_delete(timer) };
        }
    }
}
