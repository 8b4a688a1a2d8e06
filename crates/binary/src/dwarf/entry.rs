//! The attributes of a function or an inlined call.

use gimli::{Abbreviation, AttributeValue, EntriesRaw, UnitRef, constants as dw};

use super::{DebugInfo, Reader};
use crate::Span;

/// Real chains are three long: the instance, its abstract origin, and that one's declaration.
const MAX_REFERENCES: usize = 16;

type Value<'s> = AttributeValue<Reader<'s>>;

#[derive(Default)]
pub(super) struct Entry<'s> {
    name: Option<Value<'s>>,
    linkage_name: Option<Value<'s>>,
    declaration_line: Option<u32>,
    origin: Option<Value<'s>>,
    low_pc: Option<Value<'s>>,
    high_pc: Option<Value<'s>>,
    ranges: Option<Value<'s>>,
    pub call_file: Option<u32>,
    pub call_line: u32,
    pub discriminator: u32,
}

/// What an entry says of its function, itself or through its references.
#[derive(Clone, Copy)]
pub(super) struct Declaration<'s> {
    pub name: &'s [u8],
    pub has_linkage_name: bool,
    pub line: u32,
}

impl<'s> Entry<'s> {
    pub fn read(
        entries: &mut EntriesRaw<'_, Reader<'s>>,
        abbreviation: &Abbreviation,
    ) -> gimli::Result<Self> {
        let mut entry = Self::default();
        for &specification in abbreviation.attributes() {
            let attribute = entries.read_attribute_inline(specification)?;
            let number = || attribute.udata_value().map(|number| number as u32);
            match attribute.name() {
                dw::DW_AT_name => entry.name = Some(attribute.raw_value()),
                dw::DW_AT_linkage_name | dw::DW_AT_MIPS_linkage_name => {
                    entry.linkage_name = Some(attribute.raw_value());
                }
                dw::DW_AT_decl_line => entry.declaration_line = number(),
                dw::DW_AT_abstract_origin => entry.origin = Some(attribute.raw_value()),
                dw::DW_AT_specification => {
                    entry.origin = entry.origin.or(Some(attribute.raw_value()))
                }
                dw::DW_AT_low_pc => entry.low_pc = Some(attribute.raw_value()),
                dw::DW_AT_high_pc => entry.high_pc = Some(attribute.raw_value()),
                dw::DW_AT_ranges => entry.ranges = Some(attribute.value()),
                dw::DW_AT_call_file => entry.call_file = number(),
                dw::DW_AT_call_line => entry.call_line = number().unwrap_or(0),
                dw::DW_AT_GNU_discriminator => entry.discriminator = number().unwrap_or(0),
                _ => {}
            }
        }
        Ok(entry)
    }

    /// Visits the addresses of its code.
    pub fn spans(
        &self,
        info: &DebugInfo<'s>,
        unit: UnitRef<'_, Reader<'s>>,
        mut visit: impl FnMut(Span),
    ) -> gimli::Result<()> {
        if let Some(mut list) =
            self.ranges.map(|list| unit.attr_ranges(list)).transpose()?.flatten()
        {
            while let Some(range) = list.next()? {
                info.live(range).map(&mut visit);
            }
        } else if let (Some(low), Some(high)) = (self.low_pc, self.high_pc)
            && let Some(begin) = unit.attr_address(low)?
        {
            let end = match high.udata_value() {
                Some(size) => begin.checked_add(size),
                None => unit.attr_address(high)?,
            };
            end.and_then(|end| info.live(gimli::Range { begin, end })).map(visit);
        }
        Ok(())
    }

    /// The place that alone decides the declaration, if it is in the same unit.
    pub fn sole_origin(&self) -> Option<gimli::UnitOffset> {
        match (self.origin?, self.name, self.linkage_name, self.declaration_line) {
            (AttributeValue::UnitRef(offset), None, None, None) => Some(offset),
            _ => None,
        }
    }

    /// Takes each attribute from the nearest entry that has it.
    pub fn declaration<'a>(
        &self,
        info: &'a DebugInfo<'s>,
        mut unit: UnitRef<'a, Reader<'s>>,
    ) -> gimli::Result<Declaration<'s>> {
        let (mut linkage_name, mut name, mut line) = (None, None, None);
        let mut followed;
        let mut entry = self;
        for _ in 0..MAX_REFERENCES {
            linkage_name = linkage_name.or(entry.linkage_name.map(|value| (unit, value)));
            name = name.or(entry.name.map(|value| (unit, value)));
            line = line.or(entry.declaration_line);
            let Some(origin) = entry.origin.filter(|_| linkage_name.is_none() || line.is_none())
            else {
                break;
            };
            let Some((next_unit, offset)) = info.follow(unit, origin)? else { break };
            let mut entries = next_unit.unit.entries_raw(Some(offset))?;
            let Some(abbreviation) = entries.read_abbreviation()? else { break };
            followed = Self::read(&mut entries, abbreviation)?;
            (unit, entry) = (next_unit, &followed);
        }
        Ok(Declaration {
            name: match linkage_name.or(name) {
                Some((unit, value)) => unit.attr_string(value)?.slice(),
                None => &[],
            },
            has_linkage_name: linkage_name.is_some(),
            line: line.unwrap_or(0),
        })
    }
}
