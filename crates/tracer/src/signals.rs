//! The signals that are sent to the recorder itself.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// Those that others send to end, stop or tell a program, and the one that tells of a child's end.
/// The real-time signals are taken too.
#[rustfmt::skip]
const TAKEN: [i32; 16] = {
    use libc::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGVTALRM, SIGPROF,
        SIGIO, SIGPWR, SIGTSTP, SIGTTIN, SIGTTOU, SIGCHLD,
    ]
};

static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores `SIGPIPE` before `main`, so what we inherited must be noted earlier.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        WAS_SIGPIPE_IGNORED.store(is_ignored(libc::SIGPIPE), Relaxed);
    }
    note
};

/// A signal that arrived.
#[derive(Debug, Clone, Copy)]
pub struct Signal {
    /// Its number.
    pub number: i32,
    /// The process that sent it, or `None` if the terminal or the kernel did.
    pub sender: Option<u32>,
}

impl Signal {
    /// It tells of a change in a child.
    pub fn is_from_child(&self) -> bool {
        self.number == libc::SIGCHLD
    }

    /// It asks us to stop until we are continued.
    pub fn is_stop(&self) -> bool {
        matches!(self.number, libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU)
    }
}

/// While this lives, those signals wait to be [taken](Self::next). Make it before any thread.
pub struct Signals {
    taken: libc::sigset_t,
    inherited: Inherited,
}

/// How signals were set up when we started, which a command must get as if we were not there.
#[derive(Clone, Copy)]
pub(crate) struct Inherited {
    mask: libc::sigset_t,
    is_sigchld_ignored: bool,
}

impl Signals {
    /// Blocks the signals, except for those that whoever started us wants ignored.
    pub fn take() -> Self {
        let is_sigchld_ignored = is_ignored(libc::SIGCHLD);
        // If it were ignored, the command's status would be lost.
        set_ignored(libc::SIGCHLD, false);
        let all = TAKEN.into_iter().chain(libc::SIGRTMIN()..reserved());
        let taken = set_of(all.filter(|&signal| !is_ignored(signal)));
        Self {
            taken,
            inherited: Inherited { mask: change_mask(libc::SIG_BLOCK, &taken), is_sigchld_ignored },
        }
    }

    /// Waits for the next signal, at most for `patience`.
    pub fn next(&self, patience: Duration) -> Option<Signal> {
        let timeout = timespec(patience);
        // SAFETY: all zeros is a valid `siginfo_t`, and it has a sender if a process sent it.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let number = libc::sigtimedwait(&self.taken, &mut info, &timeout);
            (number > 0).then(|| Signal {
                number,
                sender: (info.si_code <= 0).then(|| info.si_pid() as u32),
            })
        }
    }

    pub(crate) fn inherited(&self) -> Inherited {
        self.inherited
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // One that came too late to matter must not end us before the recording is written.
        while self.next(Duration::ZERO).is_some() {}
        set_ignored(libc::SIGCHLD, self.inherited.is_sigchld_ignored);
        change_mask(libc::SIG_SETMASK, &self.inherited.mask);
    }
}

impl Inherited {
    /// Safe between `fork` and `exec`.
    pub(crate) fn restore(&self) {
        set_ignored(libc::SIGPIPE, WAS_SIGPIPE_IGNORED.load(Relaxed));
        set_ignored(libc::SIGCHLD, self.is_sigchld_ignored);
        change_mask(libc::SIG_SETMASK, &self.mask);
    }
}

/// Suffers the default action of `signal`. After a stop, this returns once we are continued.
pub fn suffer(signal: i32) {
    set_ignored(signal, false);
    let mask = change_mask(libc::SIG_UNBLOCK, &set_of([signal]));
    // SAFETY: no handler runs.
    unsafe { libc::raise(signal) };
    change_mask(libc::SIG_SETMASK, &mask);
}

/// The signal that is kept for our own use.
pub(crate) fn reserved() -> i32 {
    libc::SIGRTMAX()
}

pub(crate) fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() }
}

pub(crate) fn set_of(signals: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Gives the mask as it was.
pub(crate) fn change_mask(how: i32, set: &libc::sigset_t) -> libc::sigset_t {
    let mut old = set_of([]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, set, &mut old) };
    old
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_ignored(signal: i32, ignored: bool) {
    // SAFETY: neither disposition runs code.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}
