//! A recording in progress: what it watches, and how it ends.

use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use runahead_recording::Recording;
use runahead_tracer::signals::{self, Signal, Signals};
use runahead_tracer::{Launched, Refusal, Thread, check_access, check_own_children, scheduling};

use crate::sampler::Sampler;
use crate::{Error, Options, Scope};

/// Why [`Session::run`] returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ended {
    /// The command that was launched has ended.
    Command(ExitStatus),
    /// Every process that was attached to has ended.
    Processes,
    /// The time is up.
    Deadline,
    /// We were asked to end, and no command was launched that could take the request.
    Signal,
}

/// Records one launched command, or any number of running processes, with all their descendants.
/// It takes over the signals that would end this process, so make it before any other thread.
pub struct Session {
    sampler: Sampler,
    command: Option<Launched>,
    next_tick: Instant,
    /// The job was asked to stop with this signal; we do once the command has.
    stop_request: Option<i32>,
    signals: Signals,
}

impl Session {
    /// Starts a worker.
    pub fn new(options: Options) -> Result<Self, Error> {
        let signals = Signals::take();
        let sampler = Sampler::new(options)?;
        Ok(Self { sampler, command: None, next_tick: Instant::now(), stop_request: None, signals })
    }

    /// Why threads cannot be made to stop themselves in user code, if so.
    pub fn clock_refusal(&self) -> Option<&std::io::Error> {
        self.sampler.shared().stopper.clock_refusal()
    }

    /// Starts a command to record.
    pub fn launch(&mut self, command: Command) -> Result<(), Error> {
        let program = command.get_program().into();
        check_own_children()?;
        let launched = Launched::start(command, &self.signals)
            .map_err(|cause| Error::Start { program, cause })?;
        self.sampler.census.add(launched.id());
        self.command = Some(launched);
        Ok(())
    }

    /// Adds a running process.
    pub fn attach(&mut self, process: u32) -> Result<(), Refusal> {
        let group = Thread::leader(process).status().and_then(|status| status.number("Tgid", 10));
        let process = group.map_or(process, |group| group as u32);
        check_access(process)?;
        self.sampler.census.add(process);
        Ok(())
    }

    /// Records the processes that are in `scope` at each moment, and no others. They never end.
    pub fn watch(&mut self, scope: Scope) -> Result<(), Refusal> {
        // Fail now if none of those that are there can be traced.
        let mut refusal = None;
        for process in scope.processes() {
            match check_access(process) {
                Err(Refusal::NoSuchProcess(_)) => {}
                Err(other) => refusal = Some(other),
                Ok(()) => {
                    refusal = None;
                    break;
                }
            }
        }
        self.sampler.census.scope = Some(scope);
        refusal.map_or(Ok(()), Err)
    }

    /// Samples until something [ends](Ended). It may be called again after a deadline.
    pub fn run(&mut self, deadline: Option<Instant>) -> Result<Ended, Error> {
        // Only now, since a command would inherit these.
        scheduling::run_promptly(0);
        scheduling::avoid_huge_pages();
        loop {
            let now = Instant::now();
            if deadline.is_some_and(|deadline| now >= deadline) {
                return Ok(Ended::Deadline);
            }
            if now >= self.next_tick {
                self.adopt_orphans();
                self.next_tick = now + self.sampler.tick();
                if self.command.is_none() && self.sampler.census.is_empty() {
                    return Ok(Ended::Processes);
                }
            }
            let until = deadline.map_or(self.next_tick, |deadline| deadline.min(self.next_tick));
            if let Some(ended) = self.listen(until.saturating_duration_since(Instant::now()))? {
                return Ok(ended);
            }
        }
    }

    /// What was recorded since the last call. No thread is held or traced once this returns.
    pub fn take(&mut self) -> Recording {
        self.sampler.take()
    }

    /// Keeps what was taken but could not be saved, to be taken again with what follows.
    pub fn put_back(&mut self, recording: Recording) {
        self.sampler.put_back(recording);
    }

    /// The latest reason that the kernel gave for not letting us trace some thread.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.sampler.refusal.as_ref()
    }

    /// Waits for the launched command without sampling it.
    pub fn wait(&mut self) -> Result<Ended, Error> {
        loop {
            self.adopt_orphans();
            if let Some(ended) = self.listen(Duration::from_secs(1))? {
                return Ok(ended);
            }
        }
    }

    fn listen(&mut self, patience: Duration) -> Result<Option<Ended>, Error> {
        let signal = self.signals.next(patience);
        if let Some(signal) = signal.filter(|signal| !signal.is_from_child()) {
            self.relay(signal);
            if !signal.is_stop() && self.command.is_none() {
                return Ok(Some(Ended::Signal));
            }
        }
        if self.command.as_ref().is_none_or(Launched::is_stopped)
            && let Some(signal) = self.stop_request.take()
        {
            self.sampler.settle();
            signals::suffer(signal);
            self.sampler.settle();
            self.command.iter().for_each(Launched::wake);
        }
        let status = self.command.as_ref().map(Launched::poll).transpose()?;
        Ok(status.flatten().map(Ended::Command))
    }

    fn relay(&mut self, signal: Signal) {
        if signal.is_stop() {
            self.stop_request = Some(signal.number);
        }
        if let Some(command) = &mut self.command {
            command.forward(signal);
        }
    }

    fn adopt_orphans(&mut self) {
        let Some(command) = &self.command else { return };
        for orphan in command.orphans(|child| self.sampler.shared().lanes.is_worker(child)) {
            self.sampler.census.add(orphan);
        }
    }
}
