//! A recording in progress: what it watches, and how it ends.

use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use runahead_recording::Recording;
use runahead_tracer::{
    Launched, Refusal, Thread, check_access, check_own_children, front, scheduling,
};

use crate::job::Job;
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
    next_tick: Instant,
    job: Job,
}

impl Session {
    /// Starts a worker.
    pub fn new(options: Options) -> Result<Self, Error> {
        let job = Job::new();
        let sampler = Sampler::new(options)?;
        Ok(Self { sampler, next_tick: Instant::now(), job })
    }

    /// Why threads cannot be made to stop themselves in user code, if so.
    pub fn clock_refusal(&self) -> Option<&std::io::Error> {
        self.sampler.shared().stopper.clock_refusal()
    }

    /// Starts a command to record.
    pub fn launch(&mut self, command: Command) -> Result<(), Error> {
        let program = command.get_program().into();
        check_own_children()?;
        let launched = Launched::start(command, &self.job.signals)
            .map_err(|cause| Error::Start { program, cause })?;
        self.sampler.census.add(launched.id());
        self.job.command = Some(launched);
        // A sample at once would make a recording of nothing but the loader.
        self.next_tick = Instant::now() + self.sampler.first_gap();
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
                if self.job.command.is_none() && self.sampler.census.is_empty() {
                    return Ok(Ended::Processes);
                }
            }
            let until = deadline.map_or(self.next_tick, |deadline| deadline.min(self.next_tick));
            if let Some(ended) = self.listen(until.saturating_duration_since(Instant::now()))? {
                return Ok(ended);
            }
        }
    }

    /// What was recorded since the last call. No thread is held once this returns.
    pub fn take(&mut self) -> Recording {
        self.sampler.take()
    }

    /// Whether dropping this will wait for a thread to finish a transfer that a stop cut short.
    pub fn is_repairing(&mut self) -> bool {
        !self.sampler.settle_within(Duration::from_millis(500))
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
        let ended = self.job.listen(patience, || self.sampler.settle())?;
        front::follow(|| self.sampler.settle());
        Ok(ended)
    }

    fn adopt_orphans(&mut self) {
        let Some(command) = &self.job.command else { return };
        for orphan in command.orphans(|child| self.sampler.shared().lanes.is_worker(child)) {
            self.sampler.census.add(orphan);
        }
    }
}

impl Drop for Session {
    /// A repair must not be cut short.
    fn drop(&mut self) {
        self.sampler.settle();
    }
}
