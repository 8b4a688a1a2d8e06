//! Stands in for a command towards the shell: passes signals on, and stops when it does.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use runahead_tracer::signals::{self, Signals};
use runahead_tracer::{Launched, front};

use crate::Ended;

pub struct Job {
    pub command: Option<Launched>,
    /// The job was asked to stop with this signal; we do once the command has.
    stop_request: Option<i32>,
    pub signals: Signals,
}

impl Job {
    pub fn new() -> Self {
        Self { command: None, stop_request: None, signals: Signals::take() }
    }

    /// Waits for one signal, at most for `patience`. `settle` must leave no thread traced.
    pub fn listen(
        &mut self,
        patience: Duration,
        mut settle: impl FnMut(),
    ) -> io::Result<Option<Ended>> {
        if let Some(signal) = self.signals.next(patience).filter(|signal| !signal.is_from_child()) {
            if signal.is_stop() {
                self.stop_request = Some(signal.number);
            }
            match &mut self.command {
                Some(command) => command.forward(signal),
                None if signal.is_stop() => {}
                None => return Ok(Some(Ended::Signal)),
            }
        }
        if self.command.as_ref().is_none_or(Launched::is_stopped)
            && let Some(signal) = self.stop_request.take()
        {
            settle();
            signals::suffer(signal);
            settle();
            self.command.iter().for_each(Launched::wake);
        }
        let status = self.command.as_ref().map(Launched::poll).transpose()?;
        Ok(status.flatten().map(Ended::Command))
    }
}

/// Goes on in a fork, which gets `None`, since our sudden death could harm a thread. This process
/// stands in front of it, and gets its status. Call this before any thread is made.
pub fn shield() -> io::Result<Option<ExitStatus>> {
    let mut job = Job::new();
    job.command = front::split()?;
    while job.command.is_some() {
        if let Some(Ended::Command(status)) = job.listen(Duration::from_secs(60), || ())? {
            return Ok(Some(status));
        }
    }
    Ok(None)
}
