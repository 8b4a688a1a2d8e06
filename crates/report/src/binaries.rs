//! The files of a recording's modules, where they can still be found.

use std::path::{Path, PathBuf};

use runahead_binary::{Binary, DebugFiles, Likeness, Storage};
use runahead_recording::{Identity, Module, ModuleId, Modules};
use runahead_store::Files;

/// The most missing files that a note names.
const MAX_NAMED: usize = 3;

/// Why a file that the user named cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It cannot be read.
    #[error("{}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: runahead_binary::Error,
    },
    /// It did not run.
    #[error(
        "{} ({identity}) is not in the recording; name the build that was recorded",
        path.display()
    )]
    NotRecorded {
        /// The file.
        path: PathBuf,
        /// Which build it is.
        identity: Identity,
    },
}

/// A file is used only if it is the very build that was recorded.
pub struct Binaries<'s> {
    modules: &'s Modules,
    files: Vec<Option<Binary<'s>>>,
}

impl<'s> Binaries<'s> {
    /// Looks for each module among `named`, and then where it was when it ran.
    pub fn find(
        storage: &'s Storage,
        modules: &'s Modules,
        named: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<Self, Error> {
        let mut files: Vec<_> = modules.iter().map(|_| None).collect();
        for path in named {
            let path = path.as_ref().to_owned();
            let binary = match Binary::open(storage, &path) {
                Ok(binary) => binary,
                Err(cause) => return Err(Error::Unreadable { path, cause }),
            };
            let best = modules.iter().map(|(id, module)| (binary.likeness(module), id)).max();
            let Some((_, id)) = best.filter(|best| best.0 >= Likeness::Name) else {
                return Err(Error::NotRecorded { path, identity: binary.identity() });
            };
            files[id.0 as usize] = Some(binary);
        }
        for (file, (_, module)) in files.iter_mut().zip(modules.iter()) {
            if file.is_none() && module.is_file() {
                let binary = Binary::open(storage, &module.path).ok();
                *file = binary.filter(|binary| binary.likeness(module) == Likeness::Same);
            }
        }
        Ok(Self { modules, files })
    }

    /// Takes the code and debug info that `search` finds for each module, wherever they are kept.
    pub fn complete<E>(
        mut self,
        storage: &'s Storage,
        search: impl Fn(&Module) -> Result<Files, E>,
    ) -> Result<Self, E> {
        let all = self.files.iter_mut().zip(self.modules.iter());
        for (file, (_, module)) in all.filter(|(_, (_, module))| module.is_file()) {
            let Files { executable, debug } = search(module)?;
            let path = match file {
                Some(_) if debug.is_none() => None,
                Some(binary) => Some(binary.path().to_owned()),
                None => executable,
            };
            let Some(path) = path else { continue };
            let debug = DebugFiles { file: debug.filter(|it| *it != path), ..Default::default() };
            *file = Binary::open_with(storage, &path, debug).ok().or(file.take());
        }
        Ok(self)
    }

    /// The module as it was recorded.
    pub fn module(&self, id: ModuleId) -> &'s Module {
        &self.modules[id]
    }

    /// Its file.
    pub fn get(&self, id: ModuleId) -> Option<&Binary<'s>> {
        self.files[id.0 as usize].as_ref()
    }

    /// Which files are gone or have been rebuilt, and how to supply them.
    pub fn lack(&self) -> Option<String> {
        let absent = self.modules.iter().filter(|&(id, m)| self.get(id).is_none() && m.is_file());
        let absent: Vec<_> = absent.map(|(_, module)| module.to_string()).collect();
        let (named, rest) = absent.split_at(absent.len().min(MAX_NAMED));
        let others =
            if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        (!absent.is_empty()).then(|| {
            format!(
                "Addresses stand in for names in what is gone or rebuilt: {}{others}; name a copy \
                 with --binary, --symbol-dir or --debuginfod.",
                named.join(", ")
            )
        })
    }
}
