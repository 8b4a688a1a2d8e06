//! The DWARF sections of one file, and its units.

use std::sync::OnceLock;

use gimli::{
    AbbreviationsCacheStrategy, DebugInfoOffset, SectionId, UnitHeader, UnitOffset, UnitRef,
};

use super::Reader;
use crate::Error;
use crate::elf::Elf;

pub(super) type Lazy<T> = OnceLock<gimli::Result<T>>;

/// A section under its ordinary name or, with `is_split`, its name in a `.dwo` or `.dwp` file.
/// Variable locations and macros are large and may have to be decompressed, so they are left out,
/// except where a package's index refers to them.
pub(super) fn section<'s>(
    elf: &Elf<'s>,
    id: SectionId,
    is_split: bool,
) -> Result<Reader<'s>, Error> {
    use SectionId::*;
    let is_needed = matches!(
        id,
        DebugAbbrev
            | DebugAddr
            | DebugInfo
            | DebugLine
            | DebugLineStr
            | DebugRanges
            | DebugRngLists
            | DebugStr
            | DebugStrOffsets
    );
    let name = if is_split { id.dwo_name() } else { Some(id.name()) };
    let data =
        name.filter(|_| is_needed || is_split).map(|name| elf.section(name)).transpose()?.flatten();
    Ok(Reader::new(data.unwrap_or_default(), elf.endian()))
}

/// The units of one file, each opened on first use.
pub(super) struct UnitTable<'s> {
    pub dwarf: gimli::Dwarf<Reader<'s>>,
    pub headers: Vec<UnitHeader<Reader<'s>>>,
    opened: Vec<Lazy<Box<gimli::Unit<Reader<'s>>>>>,
}

impl<'s> UnitTable<'s> {
    pub fn read(elf: &Elf<'s>) -> Result<Self, Error> {
        let mut dwarf = gimli::Dwarf::load(|id| section(elf, id, false))?;
        dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);
        let (mut headers, mut all, mut next) = (Vec::new(), dwarf.units(), 0);
        while let Some(header) = all.next().map_err(|cause| Error::Dwarf { unit: next, cause })? {
            next += header.length_including_self();
            headers.push(header);
        }
        let opened = headers.iter().map(|_| Lazy::new()).collect();
        Ok(Self { dwarf, headers, opened })
    }

    pub fn unit(&self, id: u32) -> gimli::Result<UnitRef<'_, Reader<'s>>> {
        let open = || self.dwarf.unit(self.headers[id as usize]).map(Box::new);
        let opened = self.opened[id as usize].get_or_init(open);
        Ok(opened.as_ref().map_err(|cause| *cause)?.unit_ref(&self.dwarf))
    }

    /// The entry at an offset from the start of the section.
    pub fn entry(
        &self,
        offset: DebugInfoOffset,
    ) -> gimli::Result<Option<(UnitRef<'_, Reader<'s>>, UnitOffset)>> {
        let after = self.headers.partition_point(|header| header.offset().0 <= offset.0);
        let Some(id) = after.checked_sub(1) else { return Ok(None) };
        let unit = self.unit(id as u32)?;
        Ok(offset.to_unit_offset(&unit.header).map(|offset| (unit, offset)))
    }
}
