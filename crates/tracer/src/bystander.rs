//! An idle child in our process group.
//!
//! Nothing tells whether a signal was sent to us alone or to the whole group, in which case the
//! command has it already. But then this child has it too.

#![allow(unsafe_code)]

use std::io;

use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::{Thread, signals};

pub struct Bystander(Pid);

impl Bystander {
    /// Call this on the main thread, with whose end it ends.
    pub fn start() -> io::Result<Self> {
        let parent = process::getpid();
        let mask = signals::change_mask(libc::SIG_BLOCK, &signals::set_of(1..32));
        // SAFETY: the child makes only async-signal-safe calls, and never returns.
        let child = unsafe {
            let child = libc::fork();
            if child == 0 {
                let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
                while process::getppid() == Some(parent) {
                    libc::pause();
                }
                libc::_exit(0);
            }
            Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)
        };
        signals::change_mask(libc::SIG_SETMASK, &mask);
        child.map(Self)
    }

    pub fn id(&self) -> u32 {
        self.0.as_raw_pid() as u32
    }

    /// Whether `signal` has reached it since this was last true.
    pub fn has_got(&mut self, signal: i32) -> bool {
        let status = Thread::leader(self.id()).status();
        let has_got = status.is_some_and(|status| status.has_signal("ShdPnd", signal));
        if has_got && let Ok(fresh) = Self::start() {
            *self = fresh;
        }
        has_got
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        let _ = process::kill_process(self.0, Signal::KILL);
        while let Ok(Some((_, status))) = process::waitpid(Some(self.0), WaitOptions::empty())
            && status.stopped()
        {}
    }
}
