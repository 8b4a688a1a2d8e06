//! Output files that are replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// How the names of unfinished files start.
const TEMPORARY: &str = ".runahead-";

/// A file being written. Its destination changes only at [`Output::commit`].
///
/// `-` is standard output. Pipes and devices are written directly.
#[derive(Debug)]
pub struct Output {
    writer: BufWriter<File>,
    rename: Option<(TempPath, PathBuf)>,
}

impl Output {
    /// Whether `path` stands for standard output. If that is a file, such as a log, it must not
    /// be replaced.
    pub fn is_standard(path: &Path) -> bool {
        ["-", "/dev/stdout"].iter().any(|name| path == Path::new(name))
    }

    /// Opens a temporary file beside `path`.
    pub fn create(path: &Path) -> io::Result<Self> {
        let buffered =
            |file, rename| Self { writer: BufWriter::with_capacity(1 << 18, file), rename };
        if Self::is_standard(path) {
            return Ok(buffered(io::stdout().as_fd().try_clone_to_owned()?.into(), None));
        }
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return Ok(buffered(File::options().write(true).open(path)?, None));
        }
        // Replace what a symbolic link points to, not the link.
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = destination.parent().unwrap_or(Path::new("/"));
        // `tempfile_in` would put the temporary name in an error, which only confuses.
        let (file, temporary) = tempfile::Builder::new()
            .prefix(TEMPORARY)
            .make_in(folder, |path| File::create_new(path))
            .map_err(|error| match error.kind() {
                kind @ io::ErrorKind::NotFound => io::Error::new(kind, "its folder does not exist"),
                _ => error,
            })?
            .into_parts();
        if let Some(metadata) = existing {
            file.set_permissions(metadata.permissions())?;
        }
        Ok(buffered(file, Some((temporary, destination))))
    }

    /// Removes the unfinished files that killed writers left in `folder`.
    pub fn remove_leftovers(folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)?.flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(TEMPORARY.as_bytes()) {
                // It does no harm if it stays.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }

    /// Waits until what was written is on the disk.
    pub fn sync(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        self.writer.get_ref().sync_data()
    }

    /// Puts the finished file in place.
    pub fn commit(mut self) -> io::Result<()> {
        self.writer.flush()?;
        match self.rename {
            Some((temporary, destination)) => Ok(temporary.persist(destination)?),
            None => Ok(()),
        }
    }
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Replaces `path` with what `write` produces, or leaves it alone if `write` fails.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut Output) -> io::Result<()>,
) -> io::Result<()> {
    let mut output = Output::create(path)?;
    write(&mut output)?;
    output.commit()
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "old").unwrap();
        let result = write_atomically(&path, |out| {
            out.write_all(b"new")?;
            Err(io::Error::other("stop"))
        });
        assert!(result.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_link_and_the_mode_of_its_target_survive() {
        let folder = tempfile::tempdir().unwrap();
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        fs::write(&target, "old").unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o600)).unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        write_atomically(&link, |out| out.write_all(b"new")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&target).unwrap(), b"new");
        assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o600);
    }
}
