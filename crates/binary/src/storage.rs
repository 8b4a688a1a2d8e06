//! The bytes that binaries borrow from.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;

/// Keeps mapped files and decompressed sections for as long as binaries use them.
#[derive(Debug, Default)]
pub struct Storage {
    files: boxcar::Vec<Mmap>,
    buffers: boxcar::Vec<Vec<u8>>,
}

impl Storage {
    #[allow(unsafe_code)]
    pub(crate) fn map(&self, path: &Path) -> io::Result<&[u8]> {
        // Checked first, because opening a pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
        }
        // SAFETY: the mapping is read-only, and linkers replace a file rather than rewrite it.
        let map = unsafe { Mmap::map(&File::open(path)?)? };
        Ok(&self.files[self.files.push(map)])
    }

    pub(crate) fn keep<'s>(&'s self, bytes: Cow<'s, [u8]>) -> &'s [u8] {
        match bytes {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => &self.buffers[self.buffers.push(bytes)],
        }
    }
}
