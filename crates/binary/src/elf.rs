//! One ELF file: its sections, and where its bytes are loaded.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, ElfSection64};
use object::{Endianness, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol};
use runahead_recording::kernel;

use crate::span::SpanMap;
use crate::{Error, FileOffset, LinkedAddress, Span, Storage, kernel_module};

pub(crate) struct Elf<'s> {
    pub storage: &'s Storage,
    pub path: PathBuf,
    pub data: &'s [u8],
    pub file: ElfFile64<'s, Endianness>,
    is_kernel_module: bool,
}

pub(crate) fn is_code(section: &ElfSection64<Endianness>) -> bool {
    let flags = section.elf_section_header().sh_flags.get(section.elf_file().endian());
    flags.contains(object::elf::SHF_EXECINSTR) && section.size() > 0
}

impl<'s> Elf<'s> {
    /// Opens a file whose code has addresses, or can be given them.
    pub fn open(storage: &'s Storage, path: &Path) -> Result<Self, Error> {
        let elf = Self::open_any(storage, path)?;
        if elf.file.kind() != ObjectKind::Relocatable {
            return Ok(elf);
        } else if !kernel_module::is_module(&elf.file) {
            return Err(Error::NotLinked);
        }
        let copy = storage.keep(Cow::Owned(kernel_module::laid_out(&elf.file)));
        Ok(Self { file: ElfFile64::parse(copy)?, is_kernel_module: true, ..elf })
    }

    /// Also takes an object file, which is what split and shared debug info come in.
    pub fn open_any(storage: &'s Storage, path: &Path) -> Result<Self, Error> {
        let data = storage.map(path)?;
        if !data.starts_with(b"\x7fELF\x02") {
            return Err(Error::NotElf);
        }
        let file = ElfFile64::parse(data)?;
        Ok(Self { storage, path: path.to_owned(), data, file, is_kernel_module: false })
    }

    /// Its path, with links resolved.
    pub fn real_path(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone())
    }

    pub fn folder(&self) -> PathBuf {
        self.real_path().parent().map(Path::to_owned).unwrap_or_default()
    }

    pub fn endian(&self) -> gimli::RunTimeEndian {
        if self.file.is_little_endian() {
            gimli::RunTimeEndian::Little
        } else {
            gimli::RunTimeEndian::Big
        }
    }

    pub fn has_symbols(&self) -> bool {
        self.file.symbol_table().is_some()
    }

    /// The decompressed contents of a section.
    pub fn section(&self, name: &str) -> Result<Option<&'s [u8]>, Error> {
        let Some(section) = self.file.section_by_name(name) else { return Ok(None) };
        let mut contents = section.uncompressed_data()?;
        if self.is_kernel_module {
            kernel_module::relocate(&self.file, &section, contents.to_mut())?;
        }
        Ok(Some(self.storage.keep(contents)))
    }

    /// The executable sections. In a separate debug file they have addresses but no contents.
    pub fn code_sections(&self) -> impl Iterator<Item = ElfSection64<'s, '_, Endianness>> {
        self.file.sections().filter(is_code)
    }

    pub fn code_spans(&self) -> SpanMap<()> {
        let spans =
            self.code_sections().map(|section| Span::sized(section.address(), section.size()));
        SpanMap::new(spans.map(|span| (span, ())).collect())
    }
}

/// A part of the file that is loaded into memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Segment {
    /// The addresses of the bytes that come from the file.
    pub span: Span,
    /// Where those bytes start.
    pub offset: FileOffset,
    /// Whether it is mapped as code.
    pub executable: bool,
}

/// The translation between file offsets and linked addresses. It assumes no page size.
#[derive(Debug, Clone)]
pub struct Layout {
    segments: Vec<Segment>,
    /// In a kernel, the addresses of the symbols that recordings count from.
    anchors: Vec<(FileOffset, LinkedAddress)>,
}

impl Layout {
    pub(crate) fn read(elf: &Elf, with_symbols: &Elf) -> Self {
        if elf.is_kernel_module {
            let span = kernel_module::resident_code(&elf.file);
            let segments = vec![Segment { span, offset: FileOffset(0), executable: true }];
            return Self { segments, anchors: Vec::new() };
        }
        let segments = elf.file.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            Segment {
                span: Span::sized(segment.address(), size),
                offset: FileOffset(offset),
                executable: segment.permissions().executable(),
            }
        });
        let segments: Vec<_> = segments.collect();
        let is_high = segments.iter().any(|segment| segment.span.start.0 >= 1 << 63);
        let anchors = kernel::ANCHORS.iter().filter(|_| is_high).filter_map(|&(name, offset)| {
            Some((offset, LinkedAddress(with_symbols.file.symbol_by_name(name)?.address())))
        });
        Self { anchors: anchors.collect(), segments }
    }

    /// Whether this is the layout of a Linux kernel.
    pub fn is_kernel(&self) -> bool {
        !self.anchors.is_empty()
    }

    /// The loadable segments, in the order of their headers.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The segments that are mapped as code.
    pub fn code_segments(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.executable)
    }

    /// The address of the code at `offset`.
    #[inline]
    pub fn address_of(&self, offset: FileOffset) -> Option<LinkedAddress> {
        let in_file = self.code_segments().find_map(|segment| {
            let distance = offset.0.checked_sub(segment.offset.0)?;
            let address = LinkedAddress(segment.span.start.0.checked_add(distance)?);
            segment.span.contains(address).then_some(address)
        });
        in_file.or_else(|| {
            let from = |&(anchor, start): &(FileOffset, LinkedAddress)| {
                LinkedAddress(start.0.wrapping_add(offset.0.wrapping_sub(anchor.0)))
            };
            self.anchors.iter().map(from).find(|&address| self.offset_of(address).is_some())
        })
    }

    /// The file offset of the code at `address`.
    pub fn offset_of(&self, address: LinkedAddress) -> Option<FileOffset> {
        let segment = self.code_segments().find(|segment| segment.span.contains(address))?;
        segment.offset.0.checked_add(address.0 - segment.span.start.0).map(FileOffset)
    }
}
