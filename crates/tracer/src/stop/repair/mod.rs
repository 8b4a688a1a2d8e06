//! Undoes what a stop, or being traced at all, does to a system call.
//!
//! The kernel restarts most calls by itself. Those that fail with `EINTR` are made to start again,
//! a transfer that was cut short is finished, and a program that lost its privileges starts anew.

mod exec;
mod timeout;
mod transfer;

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;

use super::ptrace::{self, Event, Registers, Resume, Stop};
use crate::{Memory, Thread};
pub use timeout::Sleep;

const EINTR: i64 = libc::EINTR as i64;
/// Makes the kernel restart the call, unless a signal handler runs first.
const ERESTARTNOHAND: i64 = 514;
const SYS_IO_PGETEVENTS: i64 = 333;
const SYSCALL_LENGTH: u64 = 2;

/// What waking a thread for nothing does to the call that it is blocked in, from least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fragility {
    /// The kernel resumes it.
    #[default]
    None,
    /// The kernel resumes it, unless a signal handler runs.
    Interruptible,
    /// It may fail with `EINTR`.
    Fails,
    /// It fails with `EINTR`, and would lose its deadline if it were just started again.
    Timed,
    /// It may give a short count.
    Transfer,
}

impl Fragility {
    /// That of the call that `thread` is blocked in now.
    pub fn of(thread: Thread) -> Self {
        use libc::*;
        let Some((call, [descriptor, _, third, fourth, ..])) = thread.blocked_in() else {
            return Self::None;
        };
        let is_socket = || thread.file(descriptor).is_some_and(|file| file.file_type().is_socket());
        #[allow(non_upper_case_globals)]
        match call {
            SYS_write | SYS_writev | SYS_sendto | SYS_sendmsg | SYS_sendfile => Self::Transfer,
            SYS_recvfrom if fourth as i32 & MSG_WAITALL != 0 => Self::Transfer,
            SYS_recvmsg if third as i32 & MSG_WAITALL != 0 => Self::Transfer,
            SYS_read | SYS_readv if !is_socket() => Self::Interruptible,
            // Locks and condition variables wait again by themselves.
            SYS_futex => Self::None,
            _ if timeout::has_timeout(call) => Self::Timed,
            _ if fails_when_woken(call) => Self::Fails,
            _ => Self::Interruptible,
        }
    }
}

/// Whether `call` fails with `EINTR` after a stop, having done nothing.
fn fails_when_woken(call: i64) -> bool {
    use libc::*;
    #[rustfmt::skip]
    const UNTIMED: [i64; 16] = [
        SYS_semop, SYS_io_uring_enter,
        // On a socket with a timeout.
        SYS_accept, SYS_accept4, SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,
        SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_sendfile, SYS_splice,
    ];
    UNTIMED.contains(&call) || timeout::has_timeout(call)
}

/// Whether a call's result only says that the thread was woken.
pub fn was_woken(result: i64) -> bool {
    result == -EINTR || (-516..=-512).contains(&result)
}

/// How much a repair may do.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// Only what is done at once, since other threads may be waiting for us.
    Brief,
    /// Also finish a transfer.
    Whole,
    /// Also end a timed call when it is due, since it may have slept for long.
    OnTime(Sleep<'a>),
}

/// Repairs the call that `thread` is leaving, if it was only our tracing that caused `stop`. Gives
/// the stop that the thread is in after a repair. After [`Stop::Exec`] it must be let go.
pub fn repair(thread: Thread, stop: Stop, extent: Extent<'_>) -> io::Result<Option<Stop>> {
    if stop == Stop::Exec {
        return exec::restore_privileges(thread).map(Some);
    }
    let registers = ptrace::registers(thread.id)?;
    let (call, result) = (registers.orig_rax as i64, registers.rax as i64);
    if call < 0 || !super::is_64_bit(&registers) || !is_our_doing(thread, stop) {
        return Ok(None);
    }
    if result == -EINTR && fails_when_woken(call) {
        restart(thread, &registers)?;
        return match extent {
            Extent::OnTime(sleep) => timeout::keep(thread, &registers, sleep, stop).map(Some),
            _ => Ok(Some(stop)),
        };
    }
    match extent {
        Extent::Whole if result > 0 => transfer::finish(thread, registers, &|| ()),
        Extent::OnTime(sleep) if result > 0 => transfer::finish(thread, registers, sleep.wait_turn),
        _ => Ok(None),
    }
}

fn is_our_doing(thread: Thread, stop: Stop) -> bool {
    match stop {
        Stop::Signal(signal) => thread.ignores(signal),
        Stop::Clock | Stop::Interrupt => true,
        Stop::Group | Stop::Exec | Stop::Fork | Stop::SystemCall => false,
    }
}

fn restart(thread: Thread, registers: &Registers) -> io::Result<()> {
    ptrace::set_registers(thread.id, &Registers { rax: -ERESTARTNOHAND as u64, ..*registers })
}

/// Runs to the exit of the next call, unless something comes first that would have cut it short.
/// The call is interrupted once `time_left` gives none.
fn run_through_call(
    thread: Thread,
    wait_turn: &dyn Fn(),
    time_left: Option<&dyn Fn() -> Duration>,
) -> io::Result<Stop> {
    let mut has_entered = false;
    loop {
        if !has_entered {
            wait_turn();
        }
        ptrace::resume(thread.id, Resume::ToSystemCall, Stop::SystemCall)?;
        if let Some(time_left) = time_left.filter(|_| has_entered) {
            while ptrace::peek(Some(time_left())) == Event::Timeout {
                if time_left().is_zero() {
                    ptrace::interrupt(thread.id)?;
                    break;
                }
            }
        }
        match ptrace::next_stop()? {
            Stop::SystemCall if !has_entered => has_entered = true,
            stop if is_our_doing(thread, stop) => {}
            stop => return Ok(stop),
        }
    }
}

fn words(thread: Thread, address: u64, count: u64) -> Option<Vec<u64>> {
    let mut bytes = vec![0; 8 * count.min(2 * libc::UIO_MAXIOV as u64) as usize];
    Memory::open(thread).ok()?.read(address, &mut bytes)?;
    Some(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
}
