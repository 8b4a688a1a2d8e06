//! One build of the program, set aside so that it can be put back in place and run.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;

/// A program or library of a [`Variant`].
#[derive(Debug, Clone)]
pub(crate) struct Part {
    /// Where the user's commands expect it.
    pub place: PathBuf,
    pub copy: PathBuf,
}

impl Part {
    /// Its file's name and those of the links to it, by one of which a library is loaded.
    pub fn names(&self) -> impl Iterator<Item = OsString> {
        let neighbours = self.place.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let same = neighbours
            .filter(|file| file.path().canonicalize().is_ok_and(|path| path == self.place));
        same.map(|file| file.file_name())
    }
}

/// The binary, then the other files of its build that the training run used.
#[derive(Debug, Clone)]
pub(crate) struct Variant(pub Vec<Part>);

impl Variant {
    /// Copies the files that are now at `places` into `folder`.
    pub fn set_aside(places: &[PathBuf], folder: &Path) -> Result<Self> {
        let copy = |(index, place): (usize, &PathBuf)| {
            let folder = folder.join(index.to_string());
            fs::create_dir_all(&folder)?;
            let copy = folder.join(place.file_name().unwrap_or_default());
            fs::copy(place, &copy).with_context(|| format!("cannot copy {}", place.display()))?;
            Ok(Part { place: place.clone(), copy })
        };
        places.iter().enumerate().map(copy).collect::<Result<_>>().map(Self)
    }

    pub fn binary(&self) -> &Part {
        &self.0[0]
    }

    pub fn companions(&self) -> &[Part] {
        &self.0[1..]
    }

    /// Puts it in place. Each time it gets fresh pages of memory, so that luck in their physical
    /// addresses varies between rounds and cannot pass for a gain.
    pub fn install(&self) -> Result<()> {
        self.0.iter().try_for_each(|part| Staged::copy(&part.copy, &part.place)?.commit())
    }
}

/// A finished copy that waits beside its destination.
pub(crate) struct Staged(TempPath, PathBuf);

impl Staged {
    pub fn copy(from: &Path, to: &Path) -> Result<Self> {
        let stage = || -> io::Result<_> {
            let folder = to.parent().unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let mut source = File::open(from)?;
            let mode = Permissions::from_mode(source.metadata()?.permissions().mode());
            let mut file = tempfile::Builder::new()
                .prefix(".runahead-")
                .permissions(mode)
                .tempfile_in(folder)?;
            io::copy(&mut source, file.as_file_mut())?;
            Ok(Self(file.into_temp_path(), to.to_owned()))
        };
        stage().with_context(|| format!("cannot write {}", to.display()))
    }

    pub fn commit(self) -> Result<()> {
        self.0.persist(&self.1).with_context(|| format!("cannot write {}", self.1.display()))
    }
}
