//! Input files, of which only the parts that are looked at are loaded.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Deref;
use std::os::fd::AsFd;
use std::path::Path;

use memmap2::Mmap;

const HEAD_BYTES: usize = 1 << 16;

/// A file or pipe whose first bytes have been read, so that its kind can be told.
#[derive(Debug)]
pub struct Stream {
    head: Vec<u8>,
    rest: File,
    is_regular: bool,
}

impl Stream {
    /// `-` is standard input.
    pub fn open(path: &Path) -> io::Result<Self> {
        let is_stdin = path == Path::new("-");
        let rest = match is_stdin {
            true => io::stdin().as_fd().try_clone_to_owned()?.into(),
            false => File::open(path)?,
        };
        let is_regular = !is_stdin && rest.metadata()?.is_file();
        let mut head = Vec::with_capacity(HEAD_BYTES);
        (&rest).take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        Ok(Self { head, rest, is_regular })
    }

    /// The first 64 KiB.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// Reads from the first byte on.
    pub fn into_reader(self) -> impl Read {
        io::Cursor::new(self.head).chain(self.rest)
    }

    /// A file that can be read in any order. A pipe is copied to a temporary one.
    pub fn into_file(self) -> io::Result<File> {
        let mut file = if self.is_regular {
            self.rest
        } else {
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut self.into_reader(), &mut copy)?;
            copy
        };
        file.rewind()?;
        Ok(file)
    }

    /// Maps a large regular file, and reads any other.
    #[allow(unsafe_code)]
    pub fn into_contents(mut self) -> io::Result<Contents> {
        if self.is_regular && self.head.len() == HEAD_BYTES {
            // SAFETY: the mapping is read-only, and we replace files rather than rewrite them.
            return Ok(Contents(Bytes::Mapped(unsafe { Mmap::map(&self.rest)? })));
        }
        self.rest.read_to_end(&mut self.head)?;
        Ok(self.head.into())
    }
}

/// The bytes of a file.
#[derive(Debug)]
pub struct Contents(Bytes);

#[derive(Debug)]
enum Bytes {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Contents {
    /// All of a file. `-` is standard input.
    pub fn open(path: &Path) -> io::Result<Self> {
        Stream::open(path)?.into_contents()
    }
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Bytes::Read(bytes))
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
