//! Processes that are chosen by their cgroup or their name, so that new ones count too.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where cgroups are mounted, with version 2 alone and beside version 1.
const MOUNTS: [&str; 2] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
const MEMBERS: &str = "cgroup.procs";
/// The kernel keeps this many bytes of a process's name.
const MAX_NAME: usize = 15;

/// The processes that are in one of some cgroups and have one of some names. An empty list
/// leaves out none.
#[derive(Debug, Clone)]
pub struct Scope {
    cgroups: Vec<PathBuf>,
    names: Vec<Vec<u8>>,
}

/// Why processes cannot be chosen in that way.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ScopeError {
    #[error(
        "{} is not a cgroup; give its folder, or the path that /proc/PID/cgroup shows",
        .0.display()
    )]
    NoCgroup(PathBuf),
    #[error(
        "the processes of {} are in another pid namespace; record from the host's, or share theirs",
        .0.display()
    )]
    OtherNamespace(PathBuf),
    #[error(
        "no process can be named {0:?}; give the name that `ps -o comm` shows, which has no folder \
         and is cut to {MAX_NAME} bytes"
    )]
    Name(std::ffi::OsString),
}

impl Scope {
    /// Each cgroup must exist now, but may later be removed and made again.
    pub fn new(cgroups: &[PathBuf], names: &[std::ffi::OsString]) -> Result<Self, ScopeError> {
        let name = |name: &std::ffi::OsString| match name.as_bytes() {
            bytes if (1..=MAX_NAME).contains(&bytes.len()) && bytes[0] != b'/' => {
                Ok(bytes.to_vec())
            }
            _ => Err(ScopeError::Name(name.clone())),
        };
        Ok(Self {
            cgroups: cgroups.iter().map(|path| locate(path)).collect::<Result<_, _>>()?,
            names: names.iter().map(name).collect::<Result<_, _>>()?,
        })
    }

    /// Those that are in it now, but for this process and its workers.
    pub fn processes(&self) -> Vec<u32> {
        let mut processes: Vec<u32> = match self.cgroups.is_empty() {
            true => (fs::read_dir("/proc").into_iter().flatten())
                .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
                .collect(),
            false => self.cgroups.iter().flat_map(|cgroup| members(cgroup)).collect(),
        };
        let us = std::process::id();
        let workers = runahead_tracer::Thread::leader(us).children();
        processes.retain(|process| {
            ![0, us].contains(process) && !workers.contains(process) && self.has_name(*process)
        });
        processes
    }

    fn has_name(&self, process: u32) -> bool {
        self.names.is_empty()
            || fs::read(format!("/proc/{process}/comm")).is_ok_and(|line| {
                self.names.iter().any(|name| line.strip_suffix(b"\n") == Some(name))
            })
    }
}

fn locate(path: &Path) -> Result<PathBuf, ScopeError> {
    let relative = path.strip_prefix("/").unwrap_or(path);
    // Neither `.` nor a variable that is not set may come to mean the whole machine.
    let mounts = MOUNTS.iter().filter(|_| path == "/" || path.file_name().is_some());
    let mounted = mounts.map(|mount| Path::new(mount).join(relative));
    let folder = [path.to_owned()].into_iter().chain(mounted).find(|at| at.join(MEMBERS).is_file());
    let folder = folder.ok_or_else(|| ScopeError::NoCgroup(path.to_owned()))?;
    // The kernel writes 0 for a process that has no id in our namespace.
    match members(&folder).max() {
        Some(0) => Err(ScopeError::OtherNamespace(path.to_owned())),
        _ => Ok(folder),
    }
}

/// The processes of a cgroup and of those below it.
fn members(cgroup: &Path) -> impl Iterator<Item = u32> + use<> {
    let entries = walkdir::WalkDir::new(cgroup).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_dir()).flat_map(|folder| {
        let text = fs::read_to_string(folder.path().join(MEMBERS)).unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect::<Vec<_>>()
    })
}
