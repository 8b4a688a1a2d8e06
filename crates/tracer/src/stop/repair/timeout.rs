//! Keeps the deadline of a call that was started again.
//!
//! Its arguments stay as they are, and we end it when it is due. If we die, it merely ends later.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{EINTR, SYS_IO_PGETEVENTS, restart, run_through_call, words};
use crate::Thread;
use crate::stop::ptrace::{self, Registers, Stop};

/// How often we look whether we should leave.
const POLL: Duration = Duration::from_millis(20);

/// A thread's stay in one call.
#[derive(Clone, Copy)]
pub struct Sleep<'a> {
    /// The call began no later than this.
    pub since: Instant,
    /// Once this is set, the deadline is given up.
    pub is_recalled: &'a AtomicBool,
    /// Returns once the thread may go on to look for signals.
    pub wait_turn: &'a dyn Fn(),
}

/// Where a call has its timeout.
enum Argument {
    Milliseconds(u64),
    Timespec(u64),
}

/// The timeout of a call with these third to fifth arguments, and the call's result when it ends.
fn timeout_of(call: i64, [third, fourth, fifth]: [u64; 3]) -> Option<(Argument, i64)> {
    use libc::*;
    #[allow(non_upper_case_globals)]
    Some(match call {
        SYS_epoll_wait | SYS_epoll_pwait => (Argument::Milliseconds(fourth), 0),
        SYS_epoll_pwait2 => (Argument::Timespec(fourth), 0),
        SYS_io_getevents | SYS_IO_PGETEVENTS => (Argument::Timespec(fifth), 0),
        SYS_rt_sigtimedwait => (Argument::Timespec(third), (-EAGAIN).into()),
        SYS_semtimedop => (Argument::Timespec(fourth), (-EAGAIN).into()),
        _ => return None,
    })
}

pub fn has_timeout(call: i64) -> bool {
    timeout_of(call, [0; 3]).is_some()
}

fn deadline(thread: Thread, call: &Registers, since: Instant) -> Option<(Instant, i64)> {
    let (argument, result) = timeout_of(call.orig_rax as i64, [call.rdx, call.r10, call.r8])?;
    let timeout = match argument {
        Argument::Milliseconds(count) => Duration::from_millis((count as i32).try_into().ok()?),
        Argument::Timespec(address) => {
            let time = words(thread, address, 2)?;
            Duration::from_secs(time[0]).checked_add(Duration::from_nanos(time[1]))?
        }
    };
    // A call that had begun back then would have ended by itself, so this is a later one.
    let now = Instant::now();
    let due = since.checked_add(timeout).filter(|&due| due > now).or(now.checked_add(timeout))?;
    Some((due, result))
}

/// Follows a restarted call to its end. Gives the stop that the thread is then in.
pub fn keep(thread: Thread, call: &Registers, sleep: Sleep<'_>, stop: Stop) -> io::Result<Stop> {
    let Some((due, result)) = deadline(thread, call, sleep.since) else { return Ok(stop) };
    let time_left = || match sleep.is_recalled.load(Relaxed) {
        true => Duration::ZERO,
        false => due.saturating_duration_since(Instant::now()).min(POLL),
    };
    loop {
        let stop = run_through_call(thread, sleep.wait_turn, Some(&time_left))?;
        let registers = ptrace::registers(thread.id)?;
        if stop != Stop::SystemCall || registers.rax as i64 != -EINTR {
            return Ok(stop);
        }
        if Instant::now() >= due {
            ptrace::set_registers(thread.id, &Registers { rax: result as u64, ..registers })?;
            return Ok(stop);
        }
        restart(thread, &registers)?;
        // Only a thread that looks for signals restarts its call, and another may have taken them.
        ptrace::interrupt(thread.id)?;
        if sleep.is_recalled.load(Relaxed) {
            ptrace::resume(thread.id, ptrace::Resume::Run, stop)?;
            return ptrace::next_stop();
        }
    }
}
