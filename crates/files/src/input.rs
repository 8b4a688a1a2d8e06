//! Input files, of which only the parts that are looked at are loaded.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::os::fd::AsFd;
use std::path::Path;

use memmap2::Mmap;

/// The bytes of a file.
#[derive(Debug)]
pub struct Contents(Bytes);

#[derive(Debug)]
enum Bytes {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Contents {
    /// Maps a large regular file, and reads any other. `-` is standard input.
    #[allow(unsafe_code)]
    pub fn open(path: &Path) -> io::Result<Self> {
        let is_stdin = path == Path::new("-");
        let mut file = match is_stdin {
            true => io::stdin().as_fd().try_clone_to_owned()?.into(),
            false => File::open(path)?,
        };
        let metadata = file.metadata()?;
        if !is_stdin && metadata.is_file() && metadata.len() >= 1 << 16 {
            // SAFETY: the mapping is read-only, and we replace files rather than rewrite them.
            return Ok(Self(Bytes::Mapped(unsafe { Mmap::map(&file)? })));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self(Bytes::Read(bytes)))
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Bytes::Mapped(map) => map,
            Bytes::Read(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
