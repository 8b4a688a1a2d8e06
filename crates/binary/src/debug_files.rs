//! Finding debug info that is kept outside a binary, in the places where GDB looks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;
use runahead_files::Cursor;

use crate::elf::Elf;
use crate::{Error, Identity};

/// Where a binary's debug info is, besides the places that it names itself.
#[derive(Debug, Clone, Default)]
pub struct DebugFiles {
    /// The file that its symbols and debug info were moved to.
    pub file: Option<PathBuf>,
    /// The package of its split units.
    pub package: Option<PathBuf>,
    /// Searched before `/usr/lib/debug`.
    pub folders: Vec<PathBuf>,
}

pub(crate) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn in_debug_file(path: &Path) -> impl FnOnce(Error) -> Error {
    |cause| Error::DebugFile { path: path.to_owned(), cause: cause.into() }
}

impl DebugFiles {
    /// Where distributions install debug files.
    pub const SYSTEM_FOLDER: &str = "/usr/lib/debug";

    fn folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().map(PathBuf::as_path).chain([Path::new(Self::SYSTEM_FOLDER)])
    }

    fn by_build_id(&self, id: &[u8]) -> Vec<PathBuf> {
        let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        let Some((start, rest)) = hex.split_at_checked(2) else { return Vec::new() };
        self.folders()
            .map(|folder| folder.join(format!(".build-id/{start}/{rest}.debug")))
            .collect()
    }

    /// The file with the debug info of `image`. One that is found must be of the same build.
    pub(crate) fn separate<'s>(&self, image: &Elf<'s>) -> Result<Option<Elf<'s>>, Error> {
        let id = image.file.build_id()?;
        if let Some(path) = &self.file {
            let named = Elf::open(image.storage, path).and_then(|debug| {
                match (id, debug.file.build_id()?) {
                    (Some(ours), Some(theirs)) if ours != theirs => Err(Error::OtherBuild {
                        expected: Identity::BuildId(ours.to_vec()),
                        found: Identity::BuildId(theirs.to_vec()),
                    }),
                    _ => Ok(Some(debug)),
                }
            });
            return named.map_err(in_debug_file(path));
        } else if image.file.has_debug_symbols() {
            return Ok(None);
        }
        let mut paths = self.by_build_id(id.unwrap_or_default());
        let link = image.file.gnu_debuglink().unwrap_or_default();
        if let Some((name, _)) = link {
            let (name, home) = (path_of(name), image.folder());
            paths.extend([home.join(name), home.join(".debug").join(name)]);
            let inner = home.strip_prefix("/").unwrap_or(&home);
            paths.extend(
                self.folders()
                    .flat_map(|folder| [folder.join(inner).join(name), folder.join(name)]),
            );
        }
        let is_ours = |debug: &Elf| match (id, debug.file.build_id()) {
            (Some(ours), Ok(Some(theirs))) => ours == theirs,
            _ => link.is_some_and(|(_, checksum)| crc32fast::hash(debug.data) == checksum),
        };
        let mut found = paths.iter().filter_map(|path| Elf::open(image.storage, path).ok());
        Ok(found.find(|debug| debug.file.has_debug_symbols() && is_ours(debug)))
    }

    /// The file into which dwz has moved what `debug` shares with other binaries.
    pub(crate) fn supplement<'s>(&self, debug: &Elf<'s>) -> Result<Option<Elf<'s>>, Error> {
        let Some((name, id)) = debug.file.gnu_debugaltlink()?.or(supplement_link(debug)) else {
            return Ok(None);
        };
        let name = path_of(name);
        let mut paths = vec![debug.folder().join(name)];
        paths.extend(self.by_build_id(id));
        // A package that was unpacked somewhere else still names the system's folder.
        let tails = [name.strip_prefix(Self::SYSTEM_FOLDER).ok(), name.file_name().map(Path::new)];
        for tail in tails.into_iter().flatten() {
            paths.extend(
                self.folders().map(|folder| folder.join(tail)).chain([debug.folder().join(tail)]),
            );
        }
        let is_ours = |shared: &Elf| {
            shared.file.build_id() == Ok(Some(id))
                || supplement_link(shared).is_some_and(|link| link.1 == id)
        };
        let mut found = paths.iter().filter_map(|path| Elf::open_any(debug.storage, path).ok());
        found.find(is_ours).map(Some).ok_or_else(|| Error::NoSupplement(name.to_owned()))
    }

    /// The package of split units: the one that was named, or one beside any of `files`.
    pub(crate) fn package<'s>(&self, files: &[&Elf<'s>]) -> Result<Option<Elf<'s>>, Error> {
        let beside = files.iter().flat_map(|file| [file.path.clone(), file.real_path()]);
        let mut beside = beside.map(|path| path.with_added_extension("dwp"));
        let path = self.package.clone().or_else(|| beside.find(|path| path.is_file()));
        path.map(|path| Elf::open_any(files[0].storage, &path).map_err(in_debug_file(&path)))
            .transpose()
    }
}

/// The path and checksum in DWARF 5's form of the link.
fn supplement_link<'s>(elf: &Elf<'s>) -> Option<(&'s [u8], &'s [u8])> {
    let mut section = Cursor::new(elf.section(".debug_sup").ok()??);
    let _version_and_role = section.bytes(3).ok()?;
    Some((section.c_string().ok()?, section.counted_bytes().ok()?))
}
