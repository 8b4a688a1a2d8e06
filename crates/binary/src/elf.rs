//! One ELF file: its sections, and where its bytes are loaded.

use std::path::Path;

use object::read::elf::{ElfFile64, ElfSection64};
use object::{Endianness, Object, ObjectKind, ObjectSection, ObjectSegment};

use crate::span::SpanMap;
use crate::{Error, FileOffset, Identity, LinkedAddress, Span, Storage};

pub(crate) struct Elf<'s> {
    pub storage: &'s Storage,
    pub data: &'s [u8],
    pub file: ElfFile64<'s, Endianness>,
}

impl<'s> Elf<'s> {
    pub fn open(storage: &'s Storage, path: &Path) -> Result<Self, Error> {
        let data = storage.map(path)?;
        if !data.starts_with(b"\x7fELF\x02") {
            return Err(Error::NotElf);
        }
        let file = ElfFile64::parse(data)?;
        if file.kind() == ObjectKind::Relocatable {
            return Err(Error::NotLinked);
        }
        Ok(Self { storage, data, file })
    }

    /// Opens the file at `path`, unless its build id shows that it describes another binary.
    pub fn open_debug_file(&self, path: &Path) -> Result<Self, Error> {
        let checked = Self::open(self.storage, path).and_then(|debug| {
            match (self.file.build_id()?, debug.file.build_id()?) {
                (Some(ours), Some(theirs)) if ours != theirs => Err(Error::OtherBuild {
                    expected: Identity::BuildId(ours.to_vec()),
                    found: Identity::BuildId(theirs.to_vec()),
                }),
                _ => Ok(debug),
            }
        });
        checked.map_err(|cause| Error::DebugFile { path: path.to_owned(), cause: cause.into() })
    }

    pub fn has_symbols(&self) -> bool {
        self.file.symbol_table().is_some()
    }

    /// The decompressed contents of a section.
    pub fn section(&self, name: &str) -> Result<Option<&'s [u8]>, Error> {
        let Some(section) = self.file.section_by_name(name) else { return Ok(None) };
        Ok(Some(self.storage.keep(section.uncompressed_data()?)))
    }

    /// The executable sections. In a separate debug file they have addresses but no contents.
    pub fn code_sections(&self) -> impl Iterator<Item = ElfSection64<'s, '_, Endianness>> {
        self.file.sections().filter(|section| {
            let flags = section.elf_section_header().sh_flags.get(self.file.endian());
            flags.contains(object::elf::SHF_EXECINSTR) && section.size() > 0
        })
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
pub struct Layout(Vec<Segment>);

impl Layout {
    pub(crate) fn read(elf: &Elf) -> Self {
        let segments = elf.file.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            Segment {
                span: Span::sized(segment.address(), size),
                offset: FileOffset(offset),
                executable: segment.permissions().executable(),
            }
        });
        Self(segments.collect())
    }

    /// The loadable segments, in the order of their headers.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The segments that are mapped as code.
    pub fn code_segments(&self) -> impl Iterator<Item = &Segment> {
        self.0.iter().filter(|segment| segment.executable)
    }

    /// The address of the code at `offset`.
    #[inline]
    pub fn address_of(&self, offset: FileOffset) -> Option<LinkedAddress> {
        self.code_segments().find_map(|segment| {
            let distance = offset.0.checked_sub(segment.offset.0)?;
            let address = LinkedAddress(segment.span.start.0.checked_add(distance)?);
            segment.span.contains(address).then_some(address)
        })
    }

    /// The file offset of the code at `address`.
    pub fn offset_of(&self, address: LinkedAddress) -> Option<FileOffset> {
        let segment = self.code_segments().find(|segment| segment.span.contains(address))?;
        segment.offset.0.checked_add(address.0 - segment.span.start.0).map(FileOffset)
    }
}
