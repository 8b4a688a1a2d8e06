//! Stops one thread, and lets it go again.

mod clock;
pub(crate) mod ptrace;
mod repair;

use std::io;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use crate::{Refusal, Thread};
use clock::Clock;
pub use ptrace::Registers;
use ptrace::{Event, Resume, Stop};

/// A running thread mostly stops within this time.
const FIRST_WAIT: Duration = Duration::from_micros(250);
const LONGEST_WAIT: Duration = Duration::from_millis(16);
/// A thread that gets no CPU for this long is given up.
const PATIENCE: Duration = Duration::from_millis(500);

/// Why a thread was not stopped in 64-bit user code.
#[derive(Debug)]
pub enum Missed {
    /// It went to sleep, stayed in the kernel, or was stopped by job control.
    NotRunning,
    /// It cannot be traced, or has ended.
    Refused(Refusal),
}

impl From<io::Error> for Missed {
    /// Once a thread is traced, a request fails only because it was killed.
    fn from(_: io::Error) -> Self {
        Self::NotRunning
    }
}

/// Stops threads in the gentlest way that this machine allows.
pub struct Stopper {
    /// While any clock is open, the kernel does not patch itself for each new one.
    own_clock: io::Result<OwnedFd>,
}

impl Default for Stopper {
    fn default() -> Self {
        Self { own_clock: clock::open(0) }
    }
}

impl Stopper {
    /// Why threads must be interrupted wherever they are, and their system calls repaired.
    pub fn clock_refusal(&self) -> Option<&io::Error> {
        self.own_clock.as_ref().err()
    }

    /// Stops a running thread. The caller polls for up to `spin`, which is quicker than sleeping.
    ///
    /// Call this on a new thread, and let that end soon after a failure: the target may still be
    /// traced, and only the end of its tracer releases it without waking it.
    pub fn stop(&self, thread: Thread, spin: Duration) -> Result<Stopped, Missed> {
        ptrace::seize(thread.id)
            .map_err(|error| Missed::Refused(Refusal::explain(thread, error)))?;
        // Sending `SIGSTOP` would discard a waiting `SIGCONT`.
        let has_sigcont = || is_pending(thread, libc::SIGCONT);
        let has_clock = self.own_clock.is_ok() && !has_sigcont();
        let clock = has_clock.then(|| Clock::start(thread.id).ok()).flatten();
        if clock.is_none() {
            // A timeout that is started again must have had no time to run.
            is_runnable(thread).then_some(()).ok_or(Missed::NotRunning)?;
            ptrace::interrupt(thread.id)?;
        }
        let mut stopped = Stopped::wait(thread, clock, spin)?;
        let registers = ptrace::registers(stopped.thread.id)?;
        if !is_64_bit(&registers) {
            return Err(Missed::Refused(Refusal::Not64Bit(thread.process)));
        }
        if registers.orig_rax as i64 >= 0 {
            stopped.repair(&registers)?;
            let is_restarting = (-516..=-512).contains(&(ptrace::registers(thread.id)?.rax as i64));
            if is_restarting || stopped.stop != Stop::Interrupt {
                return Err(Missed::NotRunning);
            }
        }
        Ok(stopped)
    }
}

/// A thread that is held. Dropping this lets it go on, untraced.
pub struct Stopped {
    thread: Thread,
    /// Where it is held, as far as that decides how it goes on.
    stop: Stop,
    since: Instant,
    /// Closing it takes a while, which the thread need not wait for.
    _clock: Option<Clock>,
    /// Only the thread that traces it may make requests.
    _here: PhantomData<*const ()>,
}

impl Stopped {
    /// Waits for the stop that was asked for, and passes on the signals that come before it.
    fn wait(thread: Thread, clock: Option<Clock>, spin: Duration) -> Result<Self, Missed> {
        let start = Instant::now();
        let (mut wait, mut is_given_up) = (FIRST_WAIT, false);
        let result = loop {
            let patience =
                if start.elapsed() < spin.min(FIRST_WAIT) { Duration::ZERO } else { wait };
            let (id, mut stop) = match (ptrace::peek(Some(patience)), &clock) {
                (Event::Stopped(id, stop), _) => (id, stop),
                (Event::Gone, _) => return Err(Missed::NotRunning),
                (Event::Timeout, _) if patience.is_zero() => continue,
                // An interrupt cannot be taken back, and its harm must be repaired.
                (Event::Timeout, None) if thread.stat().is_some_and(|stat| !stat.is_zombie()) => {
                    wait = LONGEST_WAIT;
                    continue;
                }
                (Event::Timeout, None) => return Err(Missed::NotRunning),
                (Event::Timeout, Some(clock)) => {
                    wait = LONGEST_WAIT.min(4 * wait);
                    if is_given_up || start.elapsed() > PATIENCE || !is_runnable(thread) {
                        is_given_up = true;
                        clock.silence();
                        // In this order, since a signal goes from pending to a stop in one step.
                        if !is_pending(thread, libc::SIGSTOP)
                            && ptrace::peek(Some(Duration::ZERO)) == Event::Timeout
                        {
                            return Err(Missed::NotRunning);
                        }
                    }
                    continue;
                }
            };
            // An `exec` may have given it the id of its first thread.
            let thread = Thread { id, ..thread };
            if let Stop::Signal(signal) = stop
                && signal != libc::SIGSTOP
                && is_ignored(thread, signal)
            {
                // Untraced, this signal would not have woken it.
                stop = repair::repair(thread, &ptrace::registers(id)?)?.unwrap_or(stop);
            }
            match stop {
                Stop::Signal(libc::SIGSTOP) if ptrace::signal_code(id)? == clock::SIGNAL_CODE => {
                    ptrace::collect(id);
                    break (thread, Stop::Interrupt);
                }
                // The `SIGCONT` that ends a group stop discards our signal.
                Stop::Group => break (thread, stop),
                // Any stop uses up an interrupt.
                _ if clock.is_none() => break (thread, stop),
                Stop::Signal(signal) => ptrace::resume(id, Resume::Run, signal)?,
                Stop::Interrupt | Stop::SystemCall => ptrace::resume(id, Resume::Run, 0)?,
            }
        };
        let ((thread, stop), since) = (result, Instant::now());
        if let Some(clock) = &clock {
            clock.silence();
            clock.disarm();
        }
        let stopped = Self { thread, stop, since, _clock: clock, _here: PhantomData };
        if stop == Stop::Interrupt { Ok(stopped) } else { Err(Missed::NotRunning) }
    }

    fn repair(&mut self, registers: &Registers) -> io::Result<()> {
        if let Some(stop) = repair::repair(self.thread, registers)? {
            self.stop = if stop == Stop::SystemCall { Stop::Interrupt } else { stop };
            // It was doing its own work until now.
            self.since = Instant::now();
        }
        Ok(())
    }

    /// The thread, which an `exec` may have given another id.
    pub fn thread(&self) -> Thread {
        self.thread
    }

    /// Its general registers.
    pub fn registers(&self) -> io::Result<Registers> {
        ptrace::registers(self.thread.id)
    }

    /// As much of its other registers as fits `area`, in the standard XSAVE layout.
    pub fn read_xsave(&self, area: &mut [u8]) -> io::Result<()> {
        ptrace::read_xsave(self.thread.id, area)
    }

    /// Runs one instruction. Gives `false` if a signal came first; the thread must then be let go.
    ///
    /// If we die during a step, the thread gets `SIGTRAP`.
    pub fn step(&mut self) -> io::Result<bool> {
        ptrace::resume(self.thread.id, Resume::OneInstruction, 0)?;
        self.stop = next_stop()?;
        let is_trap = self.stop == Stop::Signal(libc::SIGTRAP);
        if is_trap
            && matches!(ptrace::signal_code(self.thread.id)?, libc::TRAP_TRACE | libc::TRAP_BRKPT)
        {
            self.stop = Stop::Interrupt;
            return Ok(true);
        }
        Ok(false)
    }

    /// How long it has been held.
    pub fn held(&self) -> Duration {
        self.since.elapsed()
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        let signal = if let Stop::Signal(signal) = self.stop { signal } else { 0 };
        // This fails only if it was killed meanwhile.
        let _ = ptrace::resume(self.thread.id, Resume::Untraced, signal);
    }
}

/// Waits for the traced thread, however long it takes.
fn next_stop() -> io::Result<Stop> {
    loop {
        match ptrace::peek(None) {
            Event::Stopped(_, stop) => return Ok(stop),
            Event::Timeout => {}
            Event::Gone => return Err(io::ErrorKind::NotFound.into()),
        }
    }
}

fn is_64_bit(registers: &Registers) -> bool {
    const USER_CODE_64: u64 = 0x33;
    registers.cs == USER_CODE_64
}

fn is_runnable(thread: Thread) -> bool {
    thread.stat().is_some_and(|stat| stat.is_runnable())
}

fn is_pending(thread: Thread, signal: i32) -> bool {
    let sets = ["SigPnd", "ShdPnd"];
    thread.status().is_some_and(|status| sets.iter().any(|set| status.has_signal(set, signal)))
}

/// Whether the kernel would have dropped `signal` at once, had the thread not been traced.
fn is_ignored(thread: Thread, signal: i32) -> bool {
    let by_default =
        matches!(signal, libc::SIGCHLD | libc::SIGCONT | libc::SIGURG | libc::SIGWINCH);
    thread.status().is_some_and(|status| {
        status.has_signal("SigIgn", signal) || by_default && !status.has_signal("SigCgt", signal)
    })
}
