//! A ready-made [`AddressSpace`], for tools that have no view of a process of their own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use runahead_recording::FileOffset;

use crate::{AddressSpace, Code, CodeFile, FileBytes};

static GENERATIONS: AtomicU64 = AtomicU64::new(0);

/// An executable mapping.
struct Mapping {
    /// As `/proc` lists it, which tells it from whatever replaces it.
    line: Vec<u8>,
    addresses: Range<u64>,
    /// The file and the offset of the first byte, unless the code is generated.
    file: Option<(Arc<CodeFile>, u64)>,
}

/// This process, or one that it traces, read through `/proc` with a system call for each word.
pub struct Process {
    pid: u32,
    memory: File,
    load: fn(FileBytes) -> CodeFile,
    mappings: Vec<Mapping>,
    generation: u64,
}

impl Process {
    /// `load` is [`CodeFile::new`] or [`CodeFile::without_tables`].
    pub fn open(pid: u32, load: fn(FileBytes) -> CodeFile) -> io::Result<Self> {
        let memory = File::open(format!("/proc/{pid}/mem"))?;
        let mut process = Self { pid, memory, load, mappings: Vec::new(), generation: 0 };
        process.refresh()?;
        Ok(process)
    }

    /// Reads the list of mappings again. Call it when code may have been mapped or unmapped.
    pub fn refresh(&mut self) -> io::Result<()> {
        let list = fs::read(format!("/proc/{}/maps", self.pid))?;
        let mut old = std::mem::take(&mut self.mappings);
        let is_first = old.is_empty();
        for line in list.split(|&byte| byte == b'\n') {
            let known = old.iter().position(|mapping| mapping.line == line);
            let mapping = known.map(|index| old.swap_remove(index)).or_else(|| self.map(line));
            self.mappings.extend(mapping);
        }
        if is_first || !old.is_empty() {
            self.generation = GENERATIONS.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Fills `buffer` with the memory at `address`.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.memory.read_exact_at(buffer, address)
    }

    /// A line is `start-end permissions offset device inode path`.
    fn map(&self, line: &[u8]) -> Option<Mapping> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let number = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = text()?.split_once('-')?;
        let addresses = number(start)?..number(end)?;
        text().filter(|permissions| permissions.contains('x'))?;
        let offset = number(text()?)?;
        let bytes = match fields.nth(2).unwrap_or_default().trim_ascii_start() {
            b"[vdso]" => {
                let mut image = vec![0; (addresses.end - addresses.start) as usize];
                self.read(addresses.start, &mut image).ok().map(|()| image)
            }
            path @ [b'/', ..] => fs::read(OsStr::from_bytes(path)).ok(),
            _ => None,
        };
        let image = bytes.filter(|bytes| bytes.starts_with(b"\x7fELF"));
        let file = image.map(|image| (Arc::new((self.load)(Arc::new(image))), offset));
        Some(Mapping { line: line.to_vec(), addresses, file })
    }
}

impl AddressSpace for Process {
    fn generation(&self) -> u64 {
        self.generation
    }

    fn read_word(&mut self, address: u64) -> Option<u64> {
        let mut word = [0; 8];
        self.read(address, &mut word).ok().map(|()| u64::from_le_bytes(word))
    }

    fn code_at(&mut self, address: u64) -> Option<Code> {
        let mapping = self.mappings.iter().find(|mapping| mapping.addresses.contains(&address))?;
        Some(mapping.file.clone().map_or(Code::Generated, |(file, offset)| {
            Code::File(file, FileOffset(offset + (address - mapping.addresses.start)))
        }))
    }
}
