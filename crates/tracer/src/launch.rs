//! Starts a command as if we were not there, and stands in for it towards our own parent.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use rustix::process::{self, Pid, Resource, Rlimit, WaitId, WaitIdOptions, WaitOptions};

use crate::Thread;
use crate::bystander::Bystander;
use crate::signals::{self, Signal, Signals};

/// A command that we started.
pub struct Launched {
    process: Pid,
    bystander: Bystander,
}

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
        let bystander = Bystander::start()?;
        Ok(Self { process: Pid::from_child(&command.spawn()?), bystander })
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.as_raw_pid() as u32
    }

    /// Its status, if it has ended.
    pub fn poll(&self) -> io::Result<Option<ExitStatus>> {
        collect(self.process)
    }

    /// Whether job control has stopped it.
    pub fn is_stopped(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(process::waitid(WaitId::Pid(self.process), options), Ok(Some(change)) if change.stopped())
    }

    /// Sends it a signal that was meant for it and reached only us.
    pub fn forward(&mut self, signal: Signal) {
        if !self.bystander.has_got(signal.number) && signal.sender != Some(self.id()) {
            self.send(signal.number);
        }
    }

    /// Continues it, unless that has been done.
    pub fn wake(&self) {
        if self.is_stopped() {
            self.send(libc::SIGCONT);
        }
    }

    /// The processes that we have adopted and that still run. Those that have ended are collected.
    pub fn orphans(&self, is_helper: impl Fn(u32) -> bool) -> Vec<u32> {
        let mut children = Thread::leader(std::process::id()).children();
        children.retain(|&child| {
            let is_orphan = ![self.id(), self.bystander.id()].contains(&child) && !is_helper(child);
            is_orphan
                && Pid::from_raw(child as i32)
                    .is_some_and(|child| matches!(collect(child), Ok(None)))
        });
        children
    }

    fn send(&self, signal: i32) {
        // SAFETY: the id is that of our own child, which is not yet collected.
        unsafe { libc::kill(self.process.as_raw_pid(), signal) };
    }
}

/// The status of a child, if it has ended.
fn collect(child: Pid) -> io::Result<Option<ExitStatus>> {
    // Looking first leaves a tracing thread its stops, which any wait would report.
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let change = process::waitid(WaitId::Pid(child), options)?;
    if !change.is_some_and(|change| change.exited() || change.killed() || change.dumped()) {
        return Ok(None);
    }
    let status = process::waitpid(Some(child), WaitOptions::empty())?;
    Ok(status.map(|(_, status)| ExitStatus::from_raw(status.as_raw())))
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
