//! Stops one thread, and lets it go again.

mod clock;
mod guard;
pub(crate) mod ptrace;
mod redirect;
mod repair;
mod rest;

use std::io;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use crate::procfs::{Fields, Stat};
use crate::{Memory, Refusal, Thread};
use clock::Clock;
pub use guard::Sibling;
use guard::{Guards, Watch};
pub use ptrace::Registers;
use ptrace::{Event, Forks, Resume, Stop};
use repair::Extent;
pub use repair::Fragility;

/// A running thread mostly stops within this time.
const FIRST_WAIT: Duration = Duration::from_micros(250);
const LONGEST_WAIT: Duration = Duration::from_millis(16);
/// How long a sample waits while its thread is guarded for another.
const TURN_PATIENCE: Duration = Duration::from_millis(20);
/// A thread that gets no CPU for this long is given up.
const PATIENCE: Duration = Duration::from_millis(500);

/// A thread to stop, and what is known about those around it.
#[derive(Debug)]
pub struct Target {
    /// The thread.
    pub thread: Thread,
    /// Its youngest child. One that appears later may be about to trace it.
    pub youngest_child: Option<u32>,
    /// The threads that a signal addressed to it could harm.
    pub siblings: Vec<Sibling>,
}

/// Why a thread was not stopped in 64-bit user code.
#[derive(Debug)]
pub enum Missed {
    /// It went to sleep, stayed in the kernel, or was stopped by job control.
    NotRunning,
    /// Another thread of ours traces it.
    Busy,
    /// It has just started a child.
    NewChild,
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
    /// The kernel patches itself for the first open clock, which takes some 10 ms. So this one stays
    /// open, and a command need not wait for it.
    own_clock: LazyLock<io::Result<OwnedFd>>,
    guards: Arc<Guards>,
}

impl Default for Stopper {
    fn default() -> Self {
        Self {
            own_clock: LazyLock::new(|| clock::open(std::process::id())),
            guards: Arc::default(),
        }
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
    pub fn stop(&self, target: &Target, spin: Duration) -> Result<Stopped, Missed> {
        let Target { thread, youngest_child, .. } = *target;
        // Its leak check traces every thread, and would start before a clock fired.
        let is_sanitized = thread.stat().is_some_and(|stat| has_leak_sanitizer(thread, stat));
        let status = thread.status().ok_or(Missed::NotRunning)?;
        let us = rustix::process::geteuid();
        let is_ours = status.number("Uid", 10) == Some(us.as_raw().into());
        if !is_ours && let Err(error) = Memory::open(thread) {
            return Err(Missed::Refused(Refusal::explain(thread, error)));
        }
        // No capability lets a clock signal another user.
        let may_signal = is_ours || us.is_root();
        let has_clock = self.own_clock.is_ok() && may_signal && !is_sanitized;
        // Its calls could not be repaired, and even with a clock it may have to be interrupted.
        if thread.is_32_bit() {
            return Err(Missed::Refused(Refusal::Not64Bit(thread.process)));
        }
        // The leak check's own process is a fork.
        let may_trace_it = |&child: &u32| {
            Some(child) != youngest_child
                || is_sanitized && Thread::leader(child).stat().is_some_and(|stat| stat.is_fork())
        };
        let check_children = || {
            thread.children().pop().filter(may_trace_it).map_or(Ok(()), |_| Err(Missed::NewChild))
        };
        let has_handlers = redirect::may_be_needed(&status);
        let siblings = target.siblings.iter().copied().filter(|sibling| {
            !is_sanitized && (has_handlers || sibling.fragility > Fragility::Interruptible)
        });
        // Giving up would favour the thread that it is guarded for.
        let start = Instant::now();
        let wait_turn = || {
            std::thread::sleep(FIRST_WAIT);
            if start.elapsed() < TURN_PATIENCE { Ok(()) } else { Err(Missed::Busy) }
        };
        while self.guards.has(thread) {
            wait_turn()?;
        }
        let watch = self.guards.watch(thread, siblings.collect())?;
        loop {
            // A timeout that is started again must have had no time to run.
            thread.is_runnable().then_some(()).ok_or(Missed::NotRunning)?;
            check_children()?;
            match seize(thread, Forks::Held) {
                Err(Missed::Busy) => wait_turn()?,
                seized => break seized?,
            }
        }
        // Sending `SIGSTOP` would discard a waiting `SIGCONT`.
        let has_clock = has_clock && !is_pending(thread, libc::SIGCONT);
        let stopped = match has_clock.then(|| Clock::start(thread.id).ok()).flatten() {
            Some(clock) => Stopped::by_clock(thread, clock, watch, spin)?,
            None => Stopped::by_interrupt(thread, watch, spin)?,
        };
        let registers = stopped.registers()?;
        if !is_64_bit(&registers) {
            return Err(Missed::Refused(Refusal::Not64Bit(thread.process)));
        }
        if registers.orig_rax as i64 >= 0 && repair::was_woken(registers.rax as i64) {
            return Err(Missed::NotRunning);
        }
        check_children().map(|()| stopped)
    }

    /// Asks the threads of ours that outlast their samples to end. Tells whether they have.
    pub fn recall(&self) -> bool {
        self.guards.recall()
    }
}

/// A thread that is held. Dropping this lets it go on, untraced.
pub struct Stopped {
    thread: Thread,
    /// Where it is held, as far as that decides how it goes on.
    stop: Stop,
    since: Instant,
    watch: Watch,
    /// Closing it takes a while, which the thread need not wait for.
    clock: Option<Clock>,
    has_stepped: bool,
    /// Only the thread that traces it may make requests.
    _here: PhantomData<*const ()>,
}

impl Stopped {
    fn new(thread: Thread, stop: Stop, watch: Watch) -> Self {
        let since = Instant::now();
        Self { thread, stop, since, watch, clock: None, has_stepped: false, _here: PhantomData }
    }

    /// Waits for the clock, and passes on the signals that come before it.
    fn by_clock(
        thread: Thread,
        clock: Clock,
        watch: Watch,
        spin: Duration,
    ) -> Result<Self, Missed> {
        let start = Instant::now();
        let (mut wait, mut is_given_up) = (FIRST_WAIT, false);
        // Tells whether no signal of the clock's is still to come.
        let silence = |thread| {
            clock.silence();
            !is_pending(thread, libc::SIGSTOP)
        };
        loop {
            let event = match peek_after(thread, start, spin, wait) {
                Event::Timeout => {
                    wait = LONGEST_WAIT.min(4 * wait);
                    is_given_up |= start.elapsed() > PATIENCE || !thread.is_runnable();
                    if !(is_given_up && (silence(thread) || !thread.is_alive())) {
                        continue;
                    }
                    // Only now, since a signal goes from pending to a stop in one step.
                    ptrace::peek_at(thread, Duration::ZERO)
                }
                event => event,
            };
            let Event::Stopped(id, stop) = event else {
                drop(clock);
                return Self::leave(thread, watch).and(Err(Missed::NotRunning));
            };
            let thread = Thread { id, ..thread };
            if stop == Stop::Clock {
                clock.silence();
                clock.disarm();
                let mut stopped = Self::new(thread, stop, watch);
                stopped.clock = Some(clock);
                return stopped.repaired();
            }
            let repaired = repair::repair(thread, stop, Extent::Whole)?;
            let stop = repaired.unwrap_or(stop);
            is_given_up |= repaired.is_some()
                || matches!(stop, Stop::Group | Stop::Fork)
                || start.elapsed() > PATIENCE;
            // The `SIGCONT` that ends a group stop discards our signal.
            if is_given_up && (silence(thread) || stop == Stop::Group) {
                drop(Self::new(thread, stop, watch));
                return Err(Missed::NotRunning);
            }
            watch.resume(thread, Resume::Run, stop)?;
        }
    }

    fn by_interrupt(thread: Thread, watch: Watch, spin: Duration) -> Result<Self, Missed> {
        ptrace::interrupt(thread.id)?;
        let start = Instant::now();
        // An interrupt cannot be taken back, and its harm must be repaired. Any stop uses it up.
        loop {
            match peek_after(thread, start, spin, LONGEST_WAIT) {
                Event::Stopped(id, stop) => {
                    return Self::new(Thread { id, ..thread }, stop, watch).repaired();
                }
                Event::Timeout if thread.is_alive() => {}
                _ => return Err(Missed::NotRunning),
            }
        }
    }

    /// Lets go of a thread that is not stopped. Ending our own thread would do that, but takes a
    /// while, in which a signal that it ignores could harm a call for good.
    fn leave(thread: Thread, watch: Watch) -> Result<Self, Missed> {
        // Finishing a transfer may take long. If no signal comes in this time, they are rare.
        let is_in_transfer = || Fragility::of(thread) == Fragility::Transfer;
        if is_in_transfer() {
            if let Event::Stopped(id, stop) = ptrace::peek_at(thread, LONGEST_WAIT) {
                return Self::new(Thread { id, ..thread }, stop, watch).repaired();
            }
            if is_in_transfer() {
                return Err(Missed::NotRunning);
            }
        }
        // Any other call has only just begun, so little is lost by starting it again.
        Self::by_interrupt(thread, watch, Duration::ZERO)
    }

    /// Keeps the thread only if the stop is ours and did no harm.
    fn repaired(mut self) -> Result<Self, Missed> {
        let repaired = repair::repair(self.thread, self.stop, Extent::Whole)?;
        self.stop = repaired.unwrap_or(self.stop);
        let is_kept = repaired.is_none() && matches!(self.stop, Stop::Clock | Stop::Interrupt);
        is_kept.then_some(self).ok_or(Missed::NotRunning)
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

    /// Runs one instruction. Gives `false` if it may not, or if a signal came first; the thread must
    /// then be let go.
    ///
    /// If we die during a step, the thread gets `SIGTRAP`.
    pub fn step(&mut self) -> io::Result<bool> {
        // The kernel would unblock the trap, and reset its action.
        let refuses_traps = |status: Fields| {
            ["SigBlk", "SigIgn"].iter().any(|set| status.has_signal(set, libc::SIGTRAP))
        };
        if !self.has_stepped && self.thread.status().is_none_or(refuses_traps) {
            return Ok(false);
        }
        self.has_stepped = true;
        self.watch.resume(self.thread, Resume::OneInstruction, self.stop)?;
        self.stop = ptrace::next_stop()?;
        let is_trap = self.stop == Stop::Signal(libc::SIGTRAP);
        if is_trap
            && matches!(
                ptrace::signal_info(self.thread.id)?.code,
                libc::TRAP_TRACE | libc::TRAP_BRKPT
            )
        {
            self.stop = Stop::Interrupt;
            return Ok(true);
        }
        // Job control comes before the trap of a step that was made, which must not outlive us.
        // A thread that was stopped stops again when it is let go.
        if !matches!(self.stop, Stop::Signal(_)) && is_pending(self.thread, libc::SIGTRAP) {
            while self.stop != Stop::Signal(libc::SIGTRAP) {
                ptrace::resume(self.thread.id, Resume::Run, self.stop)?;
                self.stop = ptrace::next_stop()?;
            }
            self.stop = Stop::Interrupt;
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
        // This fails only if it was killed meanwhile.
        let _ = self.watch.resume(self.thread, Resume::Untraced, self.stop);
    }
}

/// Makes the calling thread the tracer of `thread`.
pub(crate) fn seize(thread: Thread, forks: Forks) -> Result<(), Missed> {
    let Err(error) = ptrace::seize(thread.id, forks) else { return Ok(()) };
    let is_ours = |tracer: u64| {
        let ours = Thread { id: tracer as u32, ..Thread::leader(std::process::id()) };
        // One that has just ended was most likely ours too.
        ours.stat().is_some() || Thread::leader(tracer as u32).stat().is_none()
    };
    match Refusal::explain(thread, error) {
        Refusal::AlreadyTraced { tracer, .. } if is_ours(tracer) => Err(Missed::Busy),
        // A tracer that has let go since leaves no sign, but then the memory can be opened.
        Refusal::Other(..)
        | Refusal::YamaDescendants
        | Refusal::Yama(_)
        | Refusal::AnotherUser { .. }
        | Refusal::NotDumpable(_)
            if Memory::open(thread).is_ok() =>
        {
            Err(Missed::Busy)
        }
        refusal => Err(Missed::Refused(refusal)),
    }
}

/// Polls until `spin` has passed since `start`, and then sleeps for at most `patience`.
fn peek_after(thread: Thread, start: Instant, spin: Duration, patience: Duration) -> Event {
    while start.elapsed() < spin.min(FIRST_WAIT) {
        match ptrace::peek_at(thread, Duration::ZERO) {
            Event::Timeout => {}
            event => return event,
        }
    }
    ptrace::peek_at(thread, patience)
}

fn is_64_bit(registers: &Registers) -> bool {
    const USER_CODE_64: u64 = 0x33;
    registers.cs == USER_CODE_64
}

fn is_pending(thread: Thread, signal: i32) -> bool {
    thread.status().is_some_and(|status| status.is_pending(signal))
}

/// Known by what it reserves: AddressSanitizer's shadow, or its own heap at an old or a new place.
fn has_leak_sanitizer(thread: Thread, stat: Stat) -> bool {
    const RESERVED: [u64; 3] = [0x7fff_8000, 0x5000_0000_0000, 0x6000_0000_0000];
    stat.size >= 1 << 41
        && Memory::open(thread).is_ok_and(|mut memory| {
            RESERVED.into_iter().any(|address| memory.region_at(address).is_some())
        })
}
