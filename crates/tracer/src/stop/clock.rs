//! Makes a thread stop itself the next time that it runs in user mode.
//!
//! A software clock that leaves out the kernel sends it `SIGSTOP`, which cannot be blocked and which
//! the tracer swallows. No system call is ever cut short. This needs no PMU and no privilege.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// A shorter period is no quicker in a virtual machine, where an interrupt takes about this long.
const PERIOD_NANOSECONDS: u64 = 25_000;

/// The `si_code` of the signal: `POLL_IN`, which no process can send.
pub const SIGNAL_CODE: i32 = 1;

/// Opens a disabled clock on a thread.
pub fn open(thread: u32) -> io::Result<OwnedFd> {
    /// The first version of `struct perf_event_attr`.
    #[repr(C)]
    struct Attributes {
        kind: u32,
        size: u32,
        config: u64,
        period: u64,
        formats: [u64; 2],
        flags: u64,
        rest: [u64; 2],
    }
    const SOFTWARE: u32 = 1;
    const TASK_CLOCK: u64 = 1;
    const DISABLED: u64 = 1;
    const EXCLUDE_KERNEL: u64 = 1 << 5;
    const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
    const CLOSE_ON_EXEC: u64 = 8;
    let attributes = Attributes {
        kind: SOFTWARE,
        size: size_of::<Attributes>() as u32,
        config: TASK_CLOCK,
        period: PERIOD_NANOSECONDS,
        formats: [0; 2],
        flags: DISABLED | EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR,
        rest: [0; 2],
    };
    // SAFETY: the call only reads the attributes, and what it returns is a new descriptor.
    unsafe {
        match libc::syscall(libc::SYS_perf_event_open, &attributes, thread, -1, -1, CLOSE_ON_EXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor as i32)),
        }
    }
}

/// A running clock.
pub struct Clock {
    event: OwnedFd,
    /// If we die before we swallow the `SIGSTOP`, the first end of this pipe to be closed makes
    /// the other send `SIGCONT`.
    dead_man: [OwnedFd; 2],
}

impl Clock {
    /// The caller must already trace `thread`.
    pub fn start(thread: u32) -> io::Result<Self> {
        let pipe = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)?;
        // A process's files are released from the highest down, so the clock goes before the pipe.
        let above = pipe.0.as_raw_fd().max(pipe.1.as_raw_fd()) + 1;
        let mut event = open(thread)?;
        if event.as_raw_fd() < above {
            event = rustix::io::fcntl_dupfd_cloexec(event, above)?;
        }
        let clock = Self { event, dead_man: pipe.into() };
        for end in &clock.dead_man {
            aim(end, thread, libc::SIGCONT)?;
        }
        aim(&clock.event, thread, libc::SIGSTOP)?;
        switch(&clock.event, true)?;
        Ok(clock)
    }

    /// No signal is sent after this returns, though one may be pending.
    pub fn silence(&self) {
        let _ = control(&self.event, libc::F_SETFL, 0);
        let _ = switch(&self.event, false);
    }

    /// Call this once no `SIGSTOP` of ours can take effect.
    pub fn disarm(&self) {
        self.dead_man.iter().for_each(|end| _ = control(end, libc::F_SETFL, 0));
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        self.disarm();
    }
}

/// Makes events on `file` send `signal` to `thread`.
fn aim(file: &OwnedFd, thread: u32, signal: i32) -> io::Result<()> {
    const F_SETSIG: i32 = 10;
    const F_SETOWN_EX: i32 = 15;
    const F_OWNER_TID: u32 = 0;
    control(file, F_SETOWN_EX, [F_OWNER_TID, thread].as_ptr() as usize)?;
    control(file, F_SETSIG, signal as usize)?;
    control(file, libc::F_SETFL, libc::O_ASYNC as usize)
}

fn control(file: &OwnedFd, command: i32, argument: usize) -> io::Result<()> {
    // SAFETY: the commands used here take a number, or read two integers.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), command, argument) })
}

fn switch(event: &OwnedFd, on: bool) -> io::Result<()> {
    // SAFETY: `PERF_EVENT_IOC_ENABLE` and `_DISABLE` take a number.
    checked(unsafe { libc::ioctl(event.as_raw_fd(), libc::_IO(b'$'.into(), u32::from(!on)), 0) })
}

fn checked(result: i32) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
