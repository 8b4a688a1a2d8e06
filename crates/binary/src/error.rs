//! Why a binary cannot be used.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use runahead_recording::Identity;

/// A fault of a binary. The caller adds the binary's path.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be opened.
    #[error(transparent)]
    Io(Arc<io::Error>),
    /// It is some other kind of file.
    #[error("it is not a 64-bit ELF file; name the executable itself, not a script that starts it")]
    NotElf,
    /// It has no addresses yet.
    #[error("it is an object file; name the executable or library that it is linked into")]
    NotLinked,
    /// Its instructions cannot be decoded.
    #[error("its instruction set, {0}, is not supported")]
    Architecture(String),
    /// Its headers or sections are broken.
    #[error("the ELF file is damaged ({0}); build or copy it again")]
    Elf(object::Error),
    /// Its DWARF is broken.
    #[error(
        "the debug info is damaged in the unit at .debug_info offset {unit:#x} ({cause}); \
         build or copy the file again"
    )]
    Dwarf {
        /// Where the unit starts.
        unit: usize,
        /// What is wrong in it.
        cause: gimli::Error,
    },
    /// Its pseudo-probes are broken.
    #[error("section {section} is damaged {damage}; build or copy the file again")]
    Probes {
        /// Which section.
        section: &'static str,
        /// The offset in it, and the cause.
        damage: runahead_files::Damage,
    },
    /// A separate debug file cannot be used.
    #[error("its debug file {}: {cause}", path.display())]
    DebugFile {
        /// The debug file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// What dwz moved out of its debug info is not to be found.
    #[error(
        "part of its debug info is in {}, which is missing or of another build; install it, or \
         give `gen` its folder with --debug-file-directory",
        runahead_files::Printable(&.0.to_string_lossy())
    )]
    NoSupplement(PathBuf),
    /// The index of a package of split units is broken.
    #[error("its index is damaged ({0}); package it again")]
    Package(#[from] gimli::Error),
    /// A debug file describes another build.
    #[error("it has {found}, but the binary has {expected}; use the files of one build")]
    OtherBuild {
        /// The binary's.
        expected: Identity,
        /// The debug file's.
        found: Identity,
    },
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Elf(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}
