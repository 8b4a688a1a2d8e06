//! Source text, read only when it is plainly what the compiler saw.
//!
//! A recording names a binary and the binary names its sources, so whoever supplies both chooses
//! the paths. A checksum shows that they already have the file. Without one, only files that are
//! named like source code are read, which keeps out keys, settings and `/proc`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use md5::{Digest, Md5};
use runahead_binary::{Binary, SourceFile};

use crate::functions::printable;

/// Several times the size of the largest amalgamations.
const MAX_BYTES: u64 = 64 << 20;
const EXTENSIONS: &str = "c h i cc cp cpp cxx c++ cppm ixx hh hpp hxx h++ inc inl ipp tcc tpp def \
                          m mm cu cuh rs s asm y yy l ll d zig go swift f f90 f95 f03 f08 adb ads";

/// A file that a binary's debug info names.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub path: PathBuf,
    md5: Option<[u8; 16]>,
    /// When the binary was written.
    built: Option<SystemTime>,
    /// It belongs to the system's or Rust's own libraries, whose sources few people have.
    is_system: bool,
}

impl Origin {
    pub fn new(file: SourceFile, binary: &Binary) -> Self {
        let built = binary.path().metadata().and_then(|metadata| metadata.modified()).ok();
        let under = |path: &Path, folders: &[&str]| folders.iter().any(|it| path.starts_with(it));
        let is_system = under(binary.path(), &["/usr/lib", "/usr/lib64", "/lib", "/lib64"])
            || under(&file.path, &["/rustc", "/rust/deps"]);
        Self { is_system, path: file.path, md5: file.md5.filter(|md5| *md5 != [0; 16]), built }
    }
}

/// Why a file is not shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Absence {
    NotFound,
    Changed,
    Newer,
    NotSource,
    TooLarge,
}

impl Absence {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NotFound => "was not found",
            Self::Changed => "has changed since the build",
            Self::Newer => "is newer than the binary",
            Self::NotSource => "is not named like a source file",
            Self::TooLarge => "is over 64 MiB",
        }
    }
}

pub(crate) type Text = Result<Arc<[Box<str>]>, Absence>;

/// Finds and checks source files, and reads each once.
#[derive(Default)]
pub struct Sources {
    moved: Vec<(PathBuf, PathBuf)>,
    files: Mutex<BTreeMap<Origin, Arc<OnceLock<Text>>>>,
}

impl Sources {
    /// Looks for what was built under the first folder of a pair under the second. The user
    /// vouches for files there, so they may be newer than the binary.
    pub fn new(moved: Vec<(PathBuf, PathBuf)>) -> Self {
        Self { moved, ..Self::default() }
    }

    pub(crate) fn text(&self, origin: &Origin) -> Text {
        let cell = self.files().entry(origin.clone()).or_default().clone();
        cell.get_or_init(|| self.read(origin)).clone()
    }

    fn files(&self) -> std::sync::MutexGuard<'_, BTreeMap<Origin, Arc<OnceLock<Text>>>> {
        self.files.lock().expect("nothing panics under the lock")
    }

    fn read(&self, origin: &Origin) -> Text {
        let moved = (self.moved.iter())
            .find_map(|(from, to)| Some(to.join(origin.path.strip_prefix(from).ok()?)));
        let path = moved.as_ref().unwrap_or(&origin.path);
        // Checks apply to the file itself, not to a link to it.
        let path = path.canonicalize().map_err(|_| Absence::NotFound)?;
        let metadata = path.metadata().map_err(|_| Absence::NotFound)?;
        // Reading a pipe, a device or one of the kernel's sizeless files may never end.
        if !metadata.is_file() || metadata.len() == 0 {
            return Err(Absence::NotFound);
        } else if metadata.len() > MAX_BYTES {
            return Err(Absence::TooLarge);
        } else if origin.md5.is_none() && !is_named_like_source(&path) {
            return Err(Absence::NotSource);
        } else if origin.md5.is_none() && moved.is_none() && metadata.modified().ok() > origin.built
        {
            return Err(Absence::Newer);
        }
        let bytes = fs::read(&path).map_err(|_| Absence::NotFound)?;
        if origin.md5.is_some_and(|md5| Md5::digest(&bytes)[..] != md5) {
            return Err(Absence::Changed);
        }
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.trim_start_matches('\u{feff}').lines().map(Box::from).collect())
    }

    /// What was asked for in vain, and how to supply it. The system's files count only if nothing
    /// else was asked for.
    pub(crate) fn lack(&self) -> Option<String> {
        let files = self.files();
        let has_own = files.keys().any(|origin| !origin.is_system);
        let mut absent: Vec<_> =
            (files.iter().filter(|(origin, _)| !(has_own && origin.is_system)))
                .filter_map(|(origin, text)| Some((&origin.path, *text.get()?.as_ref().err()?)))
                .collect();
        // A file that is there but cannot be used is the greater surprise.
        absent.sort_by_key(|&(_, absence)| absence == Absence::NotFound);
        let (path, absence) = absent.first()?;
        let others = match absent.len() - 1 {
            0 => String::new(),
            count => format!(", and {count} more source files cannot be shown"),
        };
        Some(format!(
            "{} {}{others}; point to the sources as they were built with --source-map FROM=TO.",
            printable(&path.to_string_lossy()),
            absence.reason()
        ))
    }
}

fn is_named_like_source(path: &Path) -> bool {
    match path.extension() {
        Some(own) => EXTENSIONS.split_whitespace().any(|known| own.eq_ignore_ascii_case(known)),
        // The headers of C++'s library have no extension.
        None => path.ancestors().any(|folder| folder.ends_with("include/c++")),
    }
}
