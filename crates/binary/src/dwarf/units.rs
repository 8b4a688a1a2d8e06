//! The table of units, and what has been read from each.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use gimli::{AttributeValue, UnitRef};
use rayon::prelude::*;

use super::Reader;
use super::functions::{Function, Functions};
use super::inlining::InlineTree;
use super::lines::{self, FileId, SourceFile, SourceLocation};
use super::sections::{Lazy, UnitTable};
use super::split::{Split, SplitFiles};
use crate::elf::Elf;
use crate::span::SpanMap;
use crate::symbols::stem;
use crate::{DebugFiles, Error, LinkedAddress, Span, Symbols};

#[derive(Default)]
struct Unit<'s> {
    split: Lazy<Split<'s>>,
    functions: Lazy<Functions<'s>>,
    lines: Lazy<Vec<(LinkedAddress, SourceLocation)>>,
}

/// The DWARF of a binary.
pub struct DebugInfo<'s> {
    own: UnitTable<'s>,
    /// What it shares with other binaries.
    supplement: Option<UnitTable<'s>>,
    split_files: SplitFiles<'s>,
    units: Vec<Unit<'s>>,
    by_address: SpanMap<u32>,
    code: SpanMap<()>,
    /// The start of each span of each unit, sorted.
    starts: Vec<LinkedAddress>,
    /// Set if they are to stand in for missing linkage names.
    symbols: Option<Arc<Symbols<'s>>>,
}

impl<'s> DebugInfo<'s> {
    /// `debug` holds the DWARF of `image`, and may be the same file.
    pub(crate) fn read(
        image: &Elf<'s>,
        debug: &Elf<'s>,
        files: &DebugFiles,
        symbols: Option<Arc<Symbols<'s>>>,
    ) -> Result<Self, Error> {
        let mut own = UnitTable::read(debug)?;
        let supplement = files.supplement(debug)?.map(|file| UnitTable::read(&file)).transpose()?;
        if let Some(shared) = &supplement {
            own.dwarf
                .set_sup(gimli::Dwarf { debug_str: shared.dwarf.debug_str, ..Default::default() });
        }
        let mut info = Self {
            units: own.headers.iter().map(|_| Unit::default()).collect(),
            own,
            supplement,
            split_files: SplitFiles::new(image, debug, files)?,
            by_address: SpanMap::new(Vec::new()),
            code: image.code_spans(),
            starts: Vec::new(),
            symbols,
        };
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
        let unit = self.own.dwarf.unit(self.own.headers[id as usize])?;
        let (mut spans, mut ranges) = (Vec::new(), self.own.dwarf.unit_ranges(&unit)?);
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
        lines::source_file(self.skeleton(file.unit).ok()?, file.index.into())
    }

    /// The compiler's working directory when it made the code at `address`.
    pub fn build_folder(&self, address: LinkedAddress) -> Option<&'s [u8]> {
        Some(self.skeleton(self.unit_at(address)?).ok()?.comp_dir?.slice())
    }

    /// Whether a unit covers `address`. This reads no more of it.
    pub fn describes(&self, address: LinkedAddress) -> bool {
        self.unit_at(address).is_some()
    }

    /// What the compiler of the code at `address` calls itself.
    pub fn producer(&self, address: LinkedAddress) -> Result<Option<&'s [u8]>, Error> {
        let Some(id) = self.unit_at(address) else { return Ok(None) };
        let producer = self.unit(id).and_then(|unit| {
            let value =
                unit.entries().next_dfs()?.and_then(|root| root.attr_value(gimli::DW_AT_producer));
            value.map(|value| Ok(unit.attr_string(value)?.slice())).transpose()
        });
        producer.map_err(|cause| self.damage(id, cause))
    }

    /// The `.dwo` files that look-ups so far have needed and not found.
    pub fn missing_split_files(&self) -> impl Iterator<Item = &Path> {
        self.units.iter().filter_map(|unit| match unit.split.get()? {
            Ok(Split::Missing(path)) => Some(path.as_path()),
            _ => None,
        })
    }

    pub(super) fn mangled_name_at(&self, address: LinkedAddress) -> Option<&'s [u8]> {
        let mut names = self.symbols.as_ref()?.at(address).iter().map(|symbol| symbol.name);
        // An OpenMP body has a name of its own in the debug info.
        names
            .find(|name| name.starts_with(b"_Z") && memchr::memmem::find(name, b"._omp_").is_none())
            .map(stem)
    }

    pub(super) fn unit_ids(&self) -> Range<u32> {
        0..self.units.len() as u32
    }

    #[inline]
    pub(super) fn unit_at(&self, address: LinkedAddress) -> Option<u32> {
        self.by_address.get(address).map(|entry| entry.1)
    }

    /// The part of a unit that has its lines: all of it, unless it is split.
    pub(super) fn skeleton(&self, id: u32) -> gimli::Result<UnitRef<'_, Reader<'s>>> {
        self.own.unit(id)
    }

    /// The part of a unit that has its functions.
    pub(super) fn unit(&self, id: u32) -> gimli::Result<UnitRef<'_, Reader<'s>>> {
        let skeleton = self.skeleton(id)?;
        match self.units[id as usize].split.get_or_init(|| self.split_files.find(skeleton)) {
            Ok(Split::Found(found)) => Ok(found.1.unit_ref(&found.0)),
            Ok(_) => Ok(skeleton),
            Err(cause) => Err(*cause),
        }
    }

    /// The entry that a reference from `unit` points to. After LTO it may be in another unit, and
    /// after dwz in another file.
    pub(super) fn follow<'a>(
        &'a self,
        unit: UnitRef<'a, Reader<'s>>,
        reference: AttributeValue<Reader<'s>>,
    ) -> gimli::Result<Option<(UnitRef<'a, Reader<'s>>, gimli::UnitOffset)>> {
        let mut tables = [&self.own].into_iter().chain(&self.supplement);
        let (table, offset) = match reference {
            AttributeValue::UnitRef(offset) => return Ok(Some((unit, offset))),
            AttributeValue::DebugInfoRef(offset) => {
                (tables.find(|table| std::ptr::eq(&table.dwarf, unit.dwarf)), offset)
            }
            AttributeValue::DebugInfoRefSup(offset) => (self.supplement.as_ref(), offset),
            _ => return Ok(None),
        };
        match table {
            Some(table) => table.entry(offset),
            None => Ok(offset.to_unit_offset(&unit.header).map(|offset| (unit, offset))),
        }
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
        Error::Dwarf { unit: self.own.headers[id as usize].offset().0, cause }
    }
}
