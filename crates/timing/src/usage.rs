//! What one run of a command cost.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// The cost of a process and of the descendants that it waited for.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    /// How it ended.
    pub status: ExitStatus,
    /// Seconds on a stopwatch.
    pub wall: f64,
    /// Seconds of user and system time.
    pub cpu: f64,
    /// The largest resident set of any one of the processes, in bytes.
    pub peak_memory: u64,
}

/// A command that is being timed.
#[derive(Debug)]
pub struct Running {
    child: Child,
    started: Instant,
}

impl Running {
    /// Starts the command and the stopwatch. Nothing reads its output, so none may be piped.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let started = Instant::now();
        Ok(Self { child: command.spawn()?, started })
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the command to end.
    #[allow(unsafe_code)] // Neither std nor rustix returns the resources that one child used.
    pub fn wait(self) -> io::Result<Usage> {
        let (mut status, mut usage) = (0, MaybeUninit::<libc::rusage>::uninit());
        // SAFETY: both pointers are valid for writes, and the child has not been waited for.
        while unsafe { libc::wait4(self.id() as i32, &mut status, 0, usage.as_mut_ptr()) } < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        // SAFETY: a successful wait4 has filled it in.
        let usage = unsafe { usage.assume_init() };
        let duration = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
        Ok(Usage {
            status: ExitStatus::from_raw(status),
            wall: self.started.elapsed().as_secs_f64(),
            cpu: (duration(usage.ru_utime) + duration(usage.ru_stime)).as_secs_f64(),
            peak_memory: usage.ru_maxrss as u64 * 1024,
        })
    }
}

/// Runs a command to its end.
pub fn run(command: &mut Command) -> io::Result<Usage> {
    Running::start(command)?.wait()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleeping_takes_time_and_the_status_is_kept() {
        let usage = run(Command::new("sh").args(["-c", "sleep 0.2; exit 3"])).unwrap();
        assert_eq!(usage.status.code(), Some(3));
        assert!(usage.wall >= 0.2 && usage.cpu < usage.wall && usage.peak_memory > 0);
    }
}
