//! The user's own build, run so that every file is compiled again through the wrapper.

mod cargo;
mod native;
mod outdated;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use cargo::{Cargo, CargoTarget};
pub use native::Native;

use crate::wrapper::{Entry, Journal, Orders};
use crate::{Compiler, progress};

/// Something that can be built.
#[derive(Debug)]
pub enum Project {
    /// C or C++, by any build system.
    Native(Native),
    /// A Cargo package.
    Cargo(Cargo),
}

/// A finished build, whose files are in their places.
#[derive(Debug)]
pub(crate) struct Built {
    /// Absolute, with links resolved.
    pub binary: PathBuf,
    /// Not empty, unless the build was the ordinary one.
    pub entries: Vec<Entry>,
}

impl Built {
    /// The compiler that compiled the most files.
    pub fn compiler(&self) -> Option<&Compiler> {
        let compilers =
            || self.entries.iter().filter(|entry| entry.compiles).map(|entry| &entry.compiler);
        let mut distinct: Vec<_> = compilers().collect();
        distinct.sort_by_key(|compiler| &compiler.path);
        distinct.dedup();
        distinct
            .into_iter()
            .max_by_key(|one| compilers().filter(|other| other.family == one.family).count())
    }
}

impl Project {
    /// Builds it, keeping the wrappers' notes in the new folder `notes`.
    pub(crate) fn build(&mut self, title: &str, orders: &Orders, notes: &Path) -> Result<Built> {
        let journal = Journal::create(notes.to_owned(), orders)?;
        let detail = || format!("{} compiled, ", journal.entry_files().count());
        let binary = progress::step(title, detail, || match self {
            Self::Native(project) => project.build(orders, &journal),
            Self::Cargo(project) => project.build(orders, &journal),
        })?;
        Ok(Built { binary, entries: journal.entries()? })
    }
}
