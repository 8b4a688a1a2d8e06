//! Starts a command as if we were not there, and stands in for it towards our own parent.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use rustix::process::{self, Pid, Resource, Rlimit, WaitId, WaitIdOptions, WaitOptions};

use crate::signals::{self, Signal, Signals};

/// A command that we started.
pub struct Launched(Pid);

impl Launched {
    /// Starts `command`, and adopts the daemons that it leaves, so that they stay our descendants.
    pub fn start(mut command: Command, signals: &Signals) -> io::Result<Self> {
        // Without this, only those that are seen before their parent ends are recorded.
        let _ = process::set_child_subreaper(Some(process::getpid()));
        let inherited = signals.inherited();
        // SAFETY: the closure makes only async-signal-safe calls.
        unsafe {
            command.pre_exec(move || {
                inherited.restore();
                Ok(())
            })
        };
        Ok(Self(Pid::from_child(&command.spawn()?)))
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.0.as_raw_pid() as u32
    }

    /// Its status, if it has ended.
    pub fn poll(&self) -> io::Result<Option<ExitStatus>> {
        // Looking without collecting leaves a tracing thread its stops.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let change = process::waitid(WaitId::Pid(self.0), options)?;
        if !change.is_some_and(|change| change.exited() || change.killed() || change.dumped()) {
            return Ok(None);
        }
        let status = process::waitpid(Some(self.0), WaitOptions::empty())?;
        Ok(status.map(|(_, status)| ExitStatus::from_raw(status.as_raw())))
    }

    /// Whether job control has stopped it.
    pub fn is_stopped(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(process::waitid(WaitId::Pid(self.0), options), Ok(Some(change)) if change.stopped())
    }

    /// Sends it a signal that was meant for it and reached us.
    pub fn forward(&self, signal: Signal) {
        // SAFETY: the id is that of our own child, which is not yet collected.
        unsafe { libc::kill(self.0.as_raw_pid(), signal.number) };
    }

    /// Collects an adopted process that has ended.
    pub fn collect_orphan(&self, orphan: u32) {
        if let Some(orphan) = Pid::from_raw(orphan as i32).filter(|&orphan| orphan != self.0) {
            let _ = process::waitpid(Some(orphan), WaitOptions::NOHANG);
        }
    }
}

/// Ends as a command did: by the same signal, or else with the code that this returns.
pub fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // Our core file would replace the command's.
        let _ = process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        let _ = process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable);
        signals::suffer(signal);
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
