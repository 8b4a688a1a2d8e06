//! The table of units, and what has been read from each.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{AbbreviationsCacheStrategy, RunTimeEndian, UnitHeader, UnitRef};
use object::Object;
use rayon::prelude::*;

use super::Reader;
use super::functions::{Function, Functions};
use super::inlining::InlineTree;
use super::lines::{self, FileId, SourceFile, SourceLocation};
use crate::elf::Elf;
use crate::span::SpanMap;
use crate::{Error, LinkedAddress, Span};

type Lazy<T> = OnceLock<gimli::Result<T>>;

struct Unit<'s> {
    header: UnitHeader<Reader<'s>>,
    opened: Lazy<Box<gimli::Unit<Reader<'s>>>>,
    functions: Lazy<Functions<'s>>,
    lines: Lazy<Vec<(LinkedAddress, SourceLocation)>>,
}

/// The DWARF of a binary.
pub struct DebugInfo<'s> {
    dwarf: gimli::Dwarf<Reader<'s>>,
    units: Vec<Unit<'s>>,
    by_address: SpanMap<u32>,
    code: SpanMap<()>,
    /// The start of each span of each unit, sorted.
    starts: Vec<LinkedAddress>,
}

impl<'s> DebugInfo<'s> {
    pub(crate) fn read(elf: &Elf<'s>, code: SpanMap<()>) -> Result<Self, Error> {
        let endian =
            if elf.file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let mut dwarf = gimli::Dwarf::load(|id| {
            let data = if is_needed(id) { elf.section(id.name())? } else { None };
            Ok::<_, Error>(Reader::new(data.unwrap_or_default(), endian))
        })?;
        dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);

        let (mut units, mut headers, mut next) = (Vec::new(), dwarf.units(), 0);
        while let Some(header) =
            headers.next().map_err(|cause| Error::Dwarf { unit: next, cause })?
        {
            next += header.length_including_self();
            let (opened, functions, lines) = Default::default();
            units.push(Unit { header, opened, functions, lines });
        }

        let mut info =
            Self { dwarf, units, by_address: SpanMap::new(Vec::new()), code, starts: Vec::new() };
        let spans: Vec<_> = info.unit_ids().into_par_iter().map(|id| info.spans_of(id)).collect();
        let mut entries = Vec::new();
        for (id, spans) in info.unit_ids().zip(spans) {
            let spans = spans.map_err(|cause| info.damage(id, cause))?;
            entries.extend(spans.into_iter().map(|span| (span, id)));
        }
        info.starts = entries.iter().map(|entry| entry.0.start).collect();
        info.starts.sort_unstable();
        info.by_address = SpanMap::new(entries);
        Ok(info)
    }

    /// The unit is opened and dropped, since most units of a large binary are never sampled.
    fn spans_of(&self, id: u32) -> gimli::Result<Vec<Span>> {
        let unit = self.dwarf.unit(self.units[id as usize].header)?;
        let (mut spans, mut ranges) = (Vec::new(), self.dwarf.unit_ranges(&unit)?);
        while let Some(range) = ranges.next()? {
            spans.extend(self.live(range));
        }
        Ok(spans)
    }

    /// Linkers keep the debug info of code that they discard, at address 0 or another marker.
    pub(super) fn live(&self, range: gimli::Range) -> Option<Span> {
        let span = Span::new(range.begin, range.end);
        (span.start < span.end && self.code.get(span.start).is_some()).then_some(span)
    }

    /// How many units describe the function at `start`. GNU ld points the debug info of the copies
    /// of an inline function that it discards at the one that it keeps.
    pub fn copies(&self, start: LinkedAddress) -> u32 {
        let rest = &self.starts[self.starts.partition_point(|&other| other < start)..];
        rest.partition_point(|&other| other == start).max(1) as u32
    }

    /// Whether no code is described.
    pub fn is_empty(&self) -> bool {
        self.by_address.is_empty()
    }

    /// The path and checksum of a source file, if the debug info names one.
    pub fn source_file(&self, file: FileId) -> Option<SourceFile> {
        lines::source_file(self.unit(file.unit).ok()?, file.index.into())
    }

    /// The compiler's working directory when it made the code at `address`.
    pub fn build_folder(&self, address: LinkedAddress) -> Option<&'s [u8]> {
        Some(self.unit(self.unit_at(address)?).ok()?.comp_dir?.slice())
    }

    pub(super) fn unit_ids(&self) -> Range<u32> {
        0..self.units.len() as u32
    }

    #[inline]
    pub(super) fn unit_at(&self, address: LinkedAddress) -> Option<u32> {
        self.by_address.get(address).map(|entry| entry.1)
    }

    pub(super) fn unit(&self, id: u32) -> gimli::Result<UnitRef<'_, Reader<'s>>> {
        let unit = &self.units[id as usize];
        let opened = unit.opened.get_or_init(|| self.dwarf.unit(unit.header).map(Box::new));
        Ok(opened.as_ref().map_err(|cause| *cause)?.unit_ref(&self.dwarf))
    }

    /// The entry that a reference from `unit` points to. After LTO it may be in another unit.
    pub(super) fn follow<'a>(
        &'a self,
        unit: UnitRef<'a, Reader<'s>>,
        reference: gimli::AttributeValue<Reader<'s>>,
    ) -> gimli::Result<Option<(UnitRef<'a, Reader<'s>>, gimli::UnitOffset)>> {
        Ok(match reference {
            gimli::AttributeValue::UnitRef(offset) => Some((unit, offset)),
            gimli::AttributeValue::DebugInfoRef(offset) => {
                let after = self.units.partition_point(|unit| unit.header.offset().0 <= offset.0);
                let Some(id) = after.checked_sub(1) else { return Ok(None) };
                let unit = self.unit(id as u32)?;
                offset.to_unit_offset(&unit.header).map(|offset| (unit, offset))
            }
            _ => None,
        })
    }

    #[inline]
    pub(super) fn functions_of(&self, id: u32) -> Result<&Functions<'s>, Error> {
        self.force(id, &self.units[id as usize].functions, || Functions::read(self, id))
    }

    pub(super) fn lines_of(&self, id: u32) -> Result<&Vec<(LinkedAddress, SourceLocation)>, Error> {
        self.force(id, &self.units[id as usize].lines, || lines::read(self, id))
    }

    pub(super) fn inline_tree_of<'a>(
        &self,
        function: &'a Function<'s>,
    ) -> Result<&'a InlineTree<'s>, Error> {
        self.force(function.unit, &function.inline_tree, || InlineTree::read(self, function))
    }

    #[inline]
    fn force<'a, T>(
        &self,
        id: u32,
        lazy: &'a Lazy<T>,
        read: impl FnOnce() -> gimli::Result<T>,
    ) -> Result<&'a T, Error> {
        lazy.get_or_init(read).as_ref().map_err(|&cause| self.damage(id, cause))
    }

    #[cold]
    fn damage(&self, id: u32, cause: gimli::Error) -> Error {
        Error::Dwarf { unit: self.units[id as usize].header.offset().0, cause }
    }
}

/// Variable locations and macros are large, and may have to be decompressed.
fn is_needed(section: gimli::SectionId) -> bool {
    use gimli::SectionId::*;
    matches!(
        section,
        DebugAbbrev
            | DebugAddr
            | DebugInfo
            | DebugLine
            | DebugLineStr
            | DebugRanges
            | DebugRngLists
            | DebugStr
            | DebugStrOffsets
    )
}
