//! A C or C++ build, given as a shell command.

use std::collections::BTreeSet;
use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::outdated::{Suspects, is_outdated, outdate};
use crate::wrapper::{Journal, Orders, divert_compilers};
use crate::{Task, process};

/// A build command and the program that it makes.
///
/// Once this is dropped, the build system will redo every file that was made with our flags.
#[derive(Debug)]
pub struct Native {
    build: Task,
    clean: Option<Task>,
    binary: PathBuf,
    /// What compilers wrote in the builds so far.
    made: BTreeSet<PathBuf>,
    /// Whether they are all as the user's ordinary build makes them.
    is_ordinary: bool,
}

impl Native {
    /// `build` and `clean` are shell commands.
    pub fn new(build: String, clean: Option<String>, binary: PathBuf) -> Self {
        let (build, clean) = (Task::Shell(build), clean.map(Task::Shell));
        Self { build, clean, binary, made: BTreeSet::new(), is_ordinary: true }
    }

    pub(super) fn build(&mut self, orders: &Orders, journal: &Journal) -> Result<PathBuf> {
        let _suspects = self.make_everything_stale()?;
        self.is_ordinary = false;
        let mut command = self.build.command(&[], &self.binary);
        let _preloaded = divert_compilers(&mut command, journal)?;
        let result = process::run(&mut command, &format!("the build command {}", self.build));
        let entries = journal.entries()?;
        for output in entries.iter().flat_map(|entry| &entry.outputs) {
            self.made.extend(libtool_object(output).into_iter().chain([output.clone()]));
        }
        result?;

        let binary = self.binary.canonicalize().ok().filter(|path| path.is_file());
        let binary = binary.with_context(|| {
            format!(
                "the build made no file {}; give --binary the program that it makes",
                self.binary.display()
            )
        })?;
        ensure!(
            entries.iter().any(|entry| entry.compiles),
            "the build command ran neither clang nor GCC. If it thinks that all is up to date, give \
             --clean a command that removes its outputs. If it compiles in a container, a server or \
             an emptied environment, add the flags from `runahead flags` yourself. For Rust, use \
             `cargo runahead`"
        );
        ensure!(
            !is_outdated(&binary),
            "the build command did not make {} again; check --binary, or give --clean a command \
             that removes the build's outputs",
            self.binary.display()
        );
        self.made.insert(binary.clone());
        self.is_ordinary = orders.phase.is_none();
        Ok(binary)
    }

    fn make_everything_stale(&self) -> Result<Suspects> {
        self.made.iter().for_each(|file| outdate(file));
        let mut folders = Vec::new();
        if let Some(clean) = &self.clean {
            let cleaned = process::run(
                &mut clean.command(&[], &self.binary),
                &format!("the clean command {clean}"),
            );
            // Before the first build there may be nothing to clean, not even a makefile.
            if self.binary.exists() || !self.made.is_empty() {
                cleaned?;
            }
        } else if self.made.is_empty() {
            folders.push(env::current_dir()?);
            let beside = path::absolute(&self.binary)?
                .parent()
                .and_then(|folder| folder.canonicalize().ok());
            folders.extend(beside.filter(|folder| {
                !folder.starts_with(&folders[0]) && !folders[0].starts_with(folder)
            }));
        }
        Ok(Suspects::outdate(&self.binary, folders))
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        if !self.is_ordinary {
            self.made.iter().for_each(|file| outdate(file));
        }
    }
}

/// make knows libtool's `.libs/x.o` only as `x.lo`.
fn libtool_object(object: &Path) -> Option<PathBuf> {
    let folder = object.parent()?;
    let folder = if folder.ends_with(".libs") { folder.parent()? } else { folder };
    Some(folder.join(object.file_name()?).with_extension("lo")).filter(|file| file.is_file())
}
