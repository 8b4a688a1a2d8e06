//! Why a process cannot be traced, and what to do about it.

use std::io;

use crate::Memory;
use crate::bystander::Bystander;
use crate::procfs::{self, Thread};
use crate::stop::ptrace::{self, Forks};
use crate::stop::{self, Missed};

/// The reason that a process cannot be sampled.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Refusal {
    #[error("there is no process {0}; check the id with `ps`")]
    NoSuchProcess(u32),
    #[error("process {0} runs 32-bit code; build it for x86-64 to record it")]
    Not64Bit(u32),
    #[error(
        "process {process} is already traced by process {tracer}; end that debugger or tracer first"
    )]
    AlreadyTraced { process: u32, tracer: u64 },
    #[error(
        "process {process} belongs to user {user}; record as that user, or with both \
         CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
    )]
    AnotherUser { process: u32, user: u64 },
    #[error(
        "process {0} is set-user-id or has made itself undumpable; record as root, or with both \
         CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
    )]
    NotDumpable(u32),
    #[error(
        "process {0} often gets signals, which would wake the wrong thread while another is held; \
         block them in the threads that sleep"
    )]
    Signalled(u32),
    #[error(
        "Yama allows tracing only descendants (kernel.yama.ptrace_scope is 1); start the program \
         with `runahead record -- COMMAND`, give runahead CAP_SYS_PTRACE, or set it to 0"
    )]
    YamaDescendants,
    #[error(
        "Yama forbids tracing (kernel.yama.ptrace_scope is {0}); at 2, record as root or set it to \
         1; at 3, only a reboot with a lower setting helps"
    )]
    Yama(i64),
    #[error(
        "a seccomp filter refuses ptrace ({0}); allow it, as with `docker run --cap-add SYS_PTRACE` \
         or `SystemCallFilter=@debug` in a systemd unit"
    )]
    Seccomp(io::Error),
    #[error(
        "the kernel refuses to let us trace process {0} ({1}); look for a denial by SELinux or \
         AppArmor in the system log, or record as root"
    )]
    Other(u32, io::Error),
}

/// Tells whether `process` can be traced, without stopping it.
pub fn check_access(process: u32) -> Result<(), Refusal> {
    let thread =
        procfs::threads(process).find(Thread::is_alive).ok_or(Refusal::NoSuchProcess(process))?;
    if thread.is_32_bit() {
        return Err(Refusal::Not64Bit(process));
    }
    // The end of the tracing thread lets it go again.
    let seize = move || stop::seize(thread, Forks::Free);
    match std::thread::spawn(seize).join().expect("seizing does not panic") {
        Err(Missed::Refused(refusal)) => Err(refusal),
        _ => Memory::open(thread).map(drop).map_err(|error| Refusal::explain(thread, error)),
    }
}

/// Tells whether a command that we start could be traced, by trying it on an idle child.
pub fn check_own_children() -> Result<(), Refusal> {
    let child = Bystander::start().map_err(|error| Refusal::Other(std::process::id(), error))?;
    check_access(child.id())
}

impl Refusal {
    pub(crate) fn explain(thread: Thread, error: io::Error) -> Self {
        let process = thread.process;
        let Some(status) = thread.status().filter(|_| thread.is_alive()) else {
            return Self::NoSuchProcess(process);
        };
        let us = rustix::process::getuid().as_raw();
        let owner = |path: std::path::PathBuf| {
            Some(std::os::unix::fs::MetadataExt::uid(&path.metadata().ok()?))
        };
        // Without a filter, a request for no thread at all fails for that reason.
        if let Err(error) = ptrace::seize(0, Forks::Free)
            && error.raw_os_error() != Some(libc::ESRCH)
        {
            return Self::Seccomp(error);
        }
        match (status.number("TracerPid", 10), status.number("Uid", 10)) {
            (Some(tracer @ 1..), _) => Self::AlreadyTraced { process, tracer },
            (_, Some(user)) if user != us.into() => Self::AnotherUser { process, user },
            _ if owner(thread.path("mem")) != Some(us) => Self::NotDumpable(process),
            _ => match procfs::setting("kernel/yama/ptrace_scope") {
                Some(1) => Self::YamaDescendants,
                Some(scope @ 2..) => Self::Yama(scope),
                _ => Self::Other(process, error),
            },
        }
    }

    /// The name under which recordings count the samples that it cost.
    pub fn name(&self) -> &'static str {
        match self {
            Self::NoSuchProcess(_) => "thread ended",
            Self::Not64Bit(_) => "32-bit process",
            Self::AlreadyTraced { .. } => "traced by another program",
            Self::AnotherUser { .. } | Self::NotDumpable(_) => "set-user-id or undumpable process",
            Self::Signalled(_) => "frequent signals",
            _ => "tracing refused",
        }
    }
}
