//! Hands a signal back to the thread that would have had it, had we not held that thread.

use std::io;
use std::time::{Duration, Instant};

use super::Missed;
use super::ptrace::{self, Event, Forks, Resume, SignalInfo, Stop};
use crate::Thread;
use crate::procfs::Fields;

/// After this long, the signal stays with the thread that has it.
const PATIENCE: Duration = Duration::from_secs(1);

/// The signals that are known to be meant for a whole process, unless `tgkill` sent them.
const FOR_PROCESS: [i32; 11] = {
    use libc::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCHLD, SIGTSTP, SIGWINCH,
        SIGPWR,
    ]
};

fn would_handle(status: &Fields, signal: i32) -> bool {
    status.has_signal("SigCgt", signal) && !status.has_signal("SigBlk", signal)
}

/// Whether a thread with this status could miss a signal by being held. Its mask does not
/// tell, since it may be in a handler just now.
pub fn may_be_needed(status: &Fields) -> bool {
    FOR_PROCESS.iter().any(|&signal| status.has_signal("SigCgt", signal))
}

/// Gives `addressee` the signal that `woken` is stopped for, if it was meant for it. Tells whether
/// it was; `woken` must then not get it.
pub fn hand_back(woken: Thread, addressee: Thread) -> bool {
    let Ok(info) = ptrace::signal_info(woken.id) else { return false };
    let is_addressee = match (info.signal, info.code) {
        (_, libc::SI_USER | libc::SI_KERNEL) => addressee.id == addressee.process,
        (libc::SIGCHLD, 1..) => addressee.children().contains(&info.sender),
        _ => false,
    };
    // On a thread of its own, whose end lets go of the addressee in any case.
    let sender = || std::thread::Builder::new().spawn(move || send(addressee, &info));
    is_addressee
        && FOR_PROCESS.contains(&info.signal)
        && sender().is_ok_and(|sender| sender.join().unwrap_or(false))
}

fn send(thread: Thread, info: &SignalInfo) -> bool {
    let (start, signal) = (Instant::now(), info.signal);
    while start.elapsed() < PATIENCE
        && thread.is_alive()
        && thread.status().is_some_and(|status| would_handle(&status, signal))
    {
        match super::seize(thread, Forks::Free) {
            Ok(()) => {
                ptrace::send(thread, signal);
                // If this fails, the handler only learns of another sender.
                let _ = restore_info(thread, info);
                return true;
            }
            Err(Missed::Busy) => std::thread::sleep(Duration::from_micros(100)),
            Err(_) => break,
        }
    }
    false
}

fn restore_info(thread: Thread, info: &SignalInfo) -> io::Result<()> {
    while let Event::Stopped(id, stop) = ptrace::peek(Some(PATIENCE)) {
        let is_sent =
            stop == Stop::Signal(info.signal) && ptrace::signal_info(id)?.code == libc::SI_TKILL;
        if is_sent {
            ptrace::set_signal_info(id, info)?;
        }
        if is_sent || stop == Stop::Group {
            return ptrace::resume(id, Resume::Untraced, stop);
        }
        ptrace::resume(thread.id, Resume::Run, stop)?;
    }
    Ok(())
}
