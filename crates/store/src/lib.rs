//! Finds the files of a build that ran elsewhere or long ago: in symbol folders, or on a
//! debuginfod server. A file is used only if its contents say that it is that build.

mod debuginfod;
mod folders;

use std::io;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use runahead_files::Contents;
use runahead_recording::{Identity, Module};

pub use debuginfod::Server;
use folders::Folders;

/// Why a search could not be made. That a build is not there is no error.
#[derive(Debug, Clone, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{} is not a folder; name the one that holds the binaries", .0.display())]
    NoFolder(PathBuf),
    #[error("cannot write to {}: {cause}; set XDG_CACHE_HOME to another folder", path.display())]
    Cache { path: PathBuf, cause: io::ErrorKind },
    #[error("cannot run curl, which fetches from debuginfod servers: {0}; install it")]
    NoCurl(io::ErrorKind),
    #[error("the debuginfod server did not send {request}: {cause}; check its URL, or try again")]
    Server { request: String, cause: String },
}

/// Where a build is. Both may be one file.
#[derive(Debug, Default)]
pub struct Files {
    /// A file with its instructions.
    pub executable: Option<PathBuf>,
    /// A file with its debug info.
    pub debug: Option<PathBuf>,
}

impl Files {
    /// Takes what is still lacking from the file at `path`, if that is of this `build`.
    fn consider(&mut self, path: &Path, build: &Identity) {
        if let Some(facts) = Facts::of(path).filter(|facts| facts.identity == *build) {
            let offer = |has: bool| has.then(|| path.to_owned());
            self.executable = self.executable.take().or(offer(facts.has_code));
            self.debug = self.debug.take().or(offer(facts.has_debug_info));
        }
    }

    fn is_whole(&self) -> bool {
        self.executable.is_some() && self.debug.is_some()
    }
}

/// What an ELF file is, and holds.
struct Facts {
    identity: Identity,
    has_code: bool,
    has_debug_info: bool,
}

impl Facts {
    fn of(path: &Path) -> Option<Self> {
        let data = path.is_file().then(|| Contents::open(path))?.ok()?;
        let file = ElfFile64::<Endianness>::parse(&*data).ok()?;
        // A debug file keeps the headers of the code's sections, but not their contents.
        let is_hollow =
            (file.section_by_name(".text")).is_some_and(|text| text.file_range().is_none());
        Some(Self {
            identity: Identity::of_elf(&data),
            has_code: !is_hollow,
            has_debug_info: file.has_debug_symbols(),
        })
    }
}

/// The places to look in.
#[derive(Debug)]
pub struct Store {
    folders: Folders,
    server: Option<Server>,
}

impl Store {
    /// No server is asked but the one that is given here.
    pub fn new(folders: &[PathBuf], server: Option<Server>) -> Result<Self, Error> {
        match folders.iter().find(|folder| !folder.is_dir()) {
            Some(other) => Err(Error::NoFolder(other.clone())),
            None => Ok(Self { folders: Folders::new(folders), server }),
        }
    }

    /// Looks where `module` was when it ran, then in the folders, then on the server.
    pub fn find(&self, module: &Module) -> Result<Files, Error> {
        let (mut files, build) = (Files::default(), &module.identity);
        if build.bytes().is_empty() {
            return Ok(files);
        }
        files.consider(&module.path, build);
        self.folders.search(build, &mut files);
        if let (Some(server), Identity::BuildId(_)) = (&self.server, build) {
            server.search(module, &mut files)?;
        }
        Ok(files)
    }
}
