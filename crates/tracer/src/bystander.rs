//! An idle child in our process group.
//!
//! Nothing tells whether a signal was sent to us alone or to the whole group, in which case the
//! command has it already. But then this child has it too.

#![allow(unsafe_code)]

use std::io;

use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::{Thread, signals};

pub struct Bystander {
    process: Pid,
    /// A bit for each signal that reached a predecessor, and that we have not asked about.
    earlier: u64,
}

impl Bystander {
    /// Call this on the main thread, with whose end it ends.
    pub fn start() -> io::Result<Self> {
        let parent = process::getpid();
        let mask = signals::change_mask(libc::SIG_BLOCK, &signals::set_of(1..=libc::SIGRTMAX()));
        // SAFETY: the child makes only async-signal-safe calls, and never returns.
        let child = unsafe {
            let child = libc::fork();
            if child == 0 {
                // It must keep no pipe or lock open.
                libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0);
                let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
                while process::getppid() == Some(parent) {
                    libc::pause();
                }
                libc::_exit(0);
            }
            Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)
        };
        signals::change_mask(libc::SIG_SETMASK, &mask);
        child.map(|process| Self { process, earlier: 0 })
    }

    pub fn id(&self) -> u32 {
        self.process.as_raw_pid() as u32
    }

    /// Whether `signal` has reached it since this was last true.
    pub fn has_got(&mut self, signal: i32) -> bool {
        let status = Thread::leader(self.id()).status();
        let pending = status.and_then(|status| status.number("ShdPnd", 16)).unwrap_or(0);
        let (got, bit) = (self.earlier | pending, 1 << (signal - 1));
        if pending != 0
            && let Ok(fresh) = Self::start()
        {
            *self = fresh;
        }
        self.earlier = got & !bit;
        got & bit != 0
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        let _ = process::kill_process(self.process, Signal::KILL);
        while let Ok(Some((_, status))) = process::waitpid(Some(self.process), WaitOptions::empty())
            && status.stopped()
        {}
    }
}
