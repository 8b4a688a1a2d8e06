//! A process that stands in front of the tracer, to be killed in its place.
//!
//! A tracer that dies in the middle of a repair or a step harms the thread, and `SIGKILL` cannot be
//! put off. So the process that the user knows only waits for a fork of itself, which does the work.

#![allow(unsafe_code)]

use std::io;
use std::sync::OnceLock;

use rustix::process::{self, Pid, Signal};

use crate::Launched;

static FRONT: OnceLock<Pid> = OnceLock::new();

/// Forks. The front gets the fork, and the fork gets `None`. Call this before any thread is made.
pub fn split() -> io::Result<Option<Launched>> {
    let front = process::getpid();
    // SAFETY: there is only one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        fork => match Pid::from_raw(fork) {
            Some(fork) => {
                crate::close_inherited(None);
                Launched::of_fork(fork).map(Some)
            }
            None => {
                FRONT.get_or_init(|| front);
                // This signal only wakes us.
                process::set_parent_process_death_signal(Some(Signal::CHILD))?;
                Ok(None)
            }
        },
    }
}

/// If we are such a fork and the front has been killed, calls `settle` and dies too.
pub fn follow(settle: impl FnOnce()) {
    if FRONT.get().is_some_and(|&front| process::getppid() != Some(front)) {
        settle();
        crate::signals::suffer(libc::SIGKILL);
    }
}
