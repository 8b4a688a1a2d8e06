//! Starts a command as if we were not there, and stands in for it towards our own parent.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use rustix::process::{self, Pid, Resource, Rlimit, WaitId, WaitIdOptions, WaitOptions};

use crate::Thread;
use crate::bystander::Bystander;
use crate::signals::{self, Signal, Signals};

/// A command that we started.
pub struct Launched {
    process: Pid,
    bystander: Bystander,
    /// The children that we had before it, which an `exec` may have left us.
    strangers: Vec<u32>,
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
        let strangers = Thread::leader(std::process::id()).children();
        let bystander = Bystander::start()?;
        Ok(Self { process: Pid::from_child(&command.spawn()?), bystander, strangers })
    }

    pub(crate) fn of_fork(process: Pid) -> io::Result<Self> {
        Ok(Self { process, bystander: Bystander::start()?, strangers: Vec::new() })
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
        let is_for_group = self.bystander.has_got(signal.number);
        if signal.sender != Some(self.id()) && (!is_for_group || self.leads_own_group()) {
            self.send(signal.number, is_for_group);
        }
    }

    /// Continues it, unless that has been done.
    pub fn wake(&self) {
        if self.is_stopped() {
            self.send(libc::SIGCONT, self.leads_own_group());
        }
    }

    /// The processes that we have adopted and that still run. Those that have ended are collected.
    pub fn orphans(&self, is_helper: impl Fn(u32) -> bool) -> Vec<u32> {
        let mut children = Thread::leader(std::process::id()).children();
        children.retain(|&child| {
            let is_orphan = ![self.id(), self.bystander.id()].contains(&child)
                && !self.strangers.contains(&child)
                && !is_helper(child);
            is_orphan
                && Pid::from_raw(child as i32)
                    .is_some_and(|child| matches!(collect(child), Ok(None)))
        });
        children
    }

    /// `timeout` does, for one. Alone, it would have led ours.
    fn leads_own_group(&self) -> bool {
        process::getpgid(Some(self.process)) == Ok(self.process)
    }

    fn send(&self, signal: i32, to_its_group: bool) {
        let id = self.process.as_raw_pid();
        // SAFETY: the id is that of our own child, which is not yet collected.
        unsafe { libc::kill(if to_its_group { -id } else { id }, signal) };
    }
}

/// Collects a thread that has ended while one of ours traces it. An `exec` in its process waits for
/// that, and its tracer may in turn be waiting for the `exec`.
pub fn release_if_ended(thread: Thread) {
    if let Some(id) = Pid::from_raw(thread.id as i32).filter(|_| thread.id != thread.process) {
        let _ = collect(id);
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

/// Lets go of the descriptors that were meant for the command, so that whoever is at their other
/// ends notices when it closes them. Standard error stays, and so does any that is open on `kept`.
pub fn close_inherited(kept: Option<&Path>) {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let kept = kept.and_then(identity);
    let (Ok(null), Ok(entries)) =
        (File::options().read(true).write(true).open("/dev/null"), fs::read_dir("/proc/self/fd"))
    else {
        return;
    };
    for entry in entries.flatten().filter(|entry| identity(&entry.path()) != kept) {
        let number = entry.file_name().to_str().and_then(|name| name.parse().ok());
        // SAFETY: all that we opened ourselves are closed on `exec`; the others stay open.
        unsafe {
            if let Some(number) = number.filter(|&number| number != libc::STDERR_FILENO)
                && libc::fcntl(number, libc::F_GETFD) == 0
            {
                libc::dup2(null.as_raw_fd(), number);
            }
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
