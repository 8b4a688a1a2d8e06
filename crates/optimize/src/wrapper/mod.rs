//! Stands in for each compiler of a build: adds the flags, runs it, and notes what it did.
//!
//! The wrapper is the `runahead` binary itself. Cargo starts it as `RUSTC_WRAPPER`; other builds
//! are diverted to it by the library in `preload/`.

mod cc;
mod cc_line;
mod journal;
#[path = "../../preload/protocol.rs"]
mod protocol;
mod rustc;

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode, ExitStatus};
use std::{env, iter};

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};

pub(crate) use journal::{Entry, Journal};

use crate::{Family, Phase, Recipe};

/// The variable that names the folder of the current build's [`Journal`].
const BUILD: &str = "RUNAHEAD_BUILD";
const PRELOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// What the wrapper is to do in one build.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Orders {
    /// `None` is the user's ordinary build.
    pub phase: Option<Phase>,
    pub recipe: Recipe,
    /// Whether a profiling build is to keep the source's blocks, at some cost in speed.
    pub faithful: bool,
    /// The compiler that the profile is written for. Others are left alone.
    pub family: Option<Family>,
}

impl Orders {
    fn phase_for(&self, family: Family) -> Option<&Phase> {
        self.phase.as_ref().filter(|_| self.family.is_none_or(|wanted| wanted == family))
    }

    /// Whether the linked files will be read by us or by BOLT, and so must not be stripped.
    fn needs_symbols(&self) -> bool {
        self.phase == Some(Phase::Profiling) || self.recipe.has(crate::Ingredient::Bolt)
    }
}

/// Does the wrapper's job and returns the compiler's status, if this process was started as one.
pub fn run_if_wrapping() -> Option<Result<ExitCode>> {
    let folder = PathBuf::from(env::var_os(BUILD)?);
    let mut args = env::args_os();
    let name = args.next()?;
    let args: Vec<_> = args.collect();
    let status = match env::var_os(variable(protocol::DIVERTED)) {
        Some(program) => cc::run(&Journal::at(folder), program.as_ref(), &name, args),
        None if Path::new(args.first()?).file_name()?.as_bytes().starts_with(b"rustc") => {
            rustc::run(&Journal::at(folder), args)
        }
        None => return None,
    };
    Some(status.map(|status| {
        ExitCode::from(status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8)
    }))
}

/// Makes the C and C++ compilers that `build` starts go through the wrapper, for as long as the
/// returned file is open.
pub(crate) fn divert_compilers(build: &mut Command, journal: &Journal) -> Result<File> {
    // A file in memory needs no executable folder, and its path has no spaces, which would split it.
    let mut library = File::from(memfd_create("runahead-preload", MemfdFlags::CLOEXEC)?);
    library.write_all(PRELOAD)?;
    let theirs = env::var_os("LD_PRELOAD");
    let preload: Vec<_> =
        theirs.into_iter().chain(iter::once(path_of(library.as_raw_fd()).into())).collect();
    build.env("LD_PRELOAD", preload.join(OsStr::new(":")));
    build.env(variable(protocol::WRAPPER), env::current_exe()?).env(BUILD, journal.folder());
    // It would hash the command line before our flags are on it.
    build.env("CCACHE_DISABLE", "1");
    Ok(library)
}

/// Makes Cargo run rustc through the wrapper. Unlike `RUSTFLAGS`, it keeps the user's flags.
pub(crate) fn divert_rustc(cargo: &mut Command, journal: &Journal) -> Result<()> {
    cargo.env("RUSTC_WRAPPER", env::current_exe()?).env(BUILD, journal.folder());
    Ok(())
}

fn variable(name: &CStr) -> &OsStr {
    OsStr::from_bytes(name.to_bytes())
}

/// A path by which other processes can open one of our descriptors.
fn path_of(descriptor: RawFd) -> String {
    format!("/proc/{}/fd/{descriptor}", process::id())
}

fn status_of(command: &mut Command) -> Result<ExitStatus> {
    command.status().with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// The files that a compiler wrote to `folder`.
fn files_in(folder: &Path) -> Result<Vec<File>> {
    fs::read_dir(folder)?.map(|entry| Ok(File::open(entry?.path())?)).collect()
}

#[cfg(test)]
mod tests {
    use super::protocol::{Role, role};

    #[test]
    fn only_drivers_are_diverted() {
        for name in ["/usr/bin/x86_64-linux-gnu-g++-12", "/opt/a-b/clang-22", "cc", "gcc-4.9"] {
            assert_eq!(role(name.as_bytes()), Some(Role::Compiler), "{name}");
        }
        for name in ["cc1", "gcc-ar-12", "/gcc/make", "clang-scan-deps", "c++filt", "ccache", "12"]
        {
            assert_eq!(role(name.as_bytes()), None, "{name}");
        }
    }
}
