//! The ptrace requests, and waiting for the threads that the calling thread traces.

#![allow(unsafe_code)]

use std::sync::Once;
use std::time::Duration;
use std::{io, mem, ptr};

use crate::signals;

/// The general registers, as the kernel lays them out.
pub type Registers = libc::user_regs_struct;

/// Why a traced thread is stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// This signal is about to be delivered.
    Signal(i32),
    /// We interrupted it, or it was continued.
    Interrupt,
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

pub fn seize(thread: u32) -> io::Result<()> {
    request(libc::PTRACE_SEIZE as _, thread, 0, libc::PTRACE_O_TRACESYSGOOD as usize)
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

/// Lets a thread go on, and delivers `signal` unless that is 0.
pub fn resume(thread: u32, how: Resume, signal: i32) -> io::Result<()> {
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

/// The `si_code` of the signal that a thread is stopped for.
pub fn signal_code(thread: u32) -> io::Result<i32> {
    // SAFETY: all zeros is a valid `siginfo_t`.
    let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
    request(libc::PTRACE_GETSIGINFO as _, thread, 0, &raw mut info as usize).map(|()| info.si_code)
}

/// Looks for a stop without collecting it, so that its signal survives our death. Waits for at most
/// `patience`, or for ever.
pub fn peek(patience: Option<Duration>) -> Event {
    let _alarm = patience.filter(|patience| !patience.is_zero()).map(Alarm::set);
    let no_hang = if patience == Some(Duration::ZERO) { libc::WNOHANG } else { 0 };
    wait(libc::P_ALL, 0, libc::WNOWAIT | no_hang)
}

/// Collects a stop, so that its signal is dropped if we die.
pub fn collect(thread: u32) {
    wait(libc::P_PID, thread, libc::WNOHANG);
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
        (_, libc::SIGTRAP) => Stop::Interrupt,
        _ => Stop::Group,
    };
    Event::Stopped(thread, stop)
}

/// Interrupts the calling thread's wait, since `waitid` has no timeout.
struct Alarm(Option<libc::timer_t>);

impl Alarm {
    fn set(delay: Duration) -> Self {
        extern "C" fn wake(_: i32) {}
        static HANDLER: Once = Once::new();
        let signal = libc::SIGRTMIN();
        // It repeats, in case it first fires before the wait begins.
        let period = libc::itimerspec {
            it_interval: signals::timespec(delay),
            it_value: signals::timespec(delay),
        };
        // SAFETY: the handler does nothing, all zeros is valid for these structs, and the timer is
        // used only if it was made.
        unsafe {
            HANDLER.call_once(|| {
                let mut action: libc::sigaction = mem::zeroed();
                action.sa_sigaction = wake as *const () as usize;
                libc::sigaction(signal, &action, ptr::null_mut());
            });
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
