//! The functions of one unit.

use std::sync::OnceLock;

use gimli::constants as dw;

use super::DebugInfo;
use super::entry::Entry;
use super::inlining::InlineTree;
use crate::span::SpanMap;
use crate::{LinkedAddress, Span};

/// A function that has code of its own.
#[derive(Debug)]
pub struct Function<'s> {
    /// The linkage name, or the plain name if there is none.
    pub name: &'s [u8],
    /// Whether `name` is a linkage name. C functions seldom have one.
    pub has_linkage_name: bool,
    /// The line that it is declared on, or 0.
    pub declaration_line: u32,
    /// Its code: more than one part if it was split. Never empty.
    pub spans: Box<[Span]>,
    pub(super) unit: u32,
    pub(super) offset: gimli::UnitOffset,
    pub(super) inline_tree: OnceLock<gimli::Result<InlineTree<'s>>>,
}

pub(super) struct Functions<'s> {
    pub all: Vec<Function<'s>>,
    by_address: SpanMap<u32>,
}

impl<'s> Functions<'s> {
    pub fn read(info: &DebugInfo<'s>, id: u32) -> gimli::Result<Self> {
        let unit = info.unit(id)?;
        let (mut all, mut by_address) = (Vec::new(), Vec::new());
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            let attributes = abbreviation.attributes();
            let has_code = abbreviation.tag() == dw::DW_TAG_subprogram
                && attributes
                    .iter()
                    .any(|a| matches!(a.name(), dw::DW_AT_low_pc | dw::DW_AT_ranges));
            if !has_code {
                entries.skip_attributes(attributes)?;
                continue;
            }
            let entry = Entry::read(&mut entries, abbreviation)?;
            let mut spans = Vec::new();
            entry.spans(info, unit, |span| spans.push(span))?;
            if spans.is_empty() {
                continue;
            }
            let mut declaration = entry.declaration(info, unit)?;
            if let Some(name) =
                info.mangled_name_at(spans[0].start).filter(|_| !declaration.has_linkage_name)
            {
                (declaration.name, declaration.has_linkage_name) = (name, true);
            }
            if declaration.name.is_empty() {
                continue;
            }
            by_address.extend(spans.iter().map(|&span| (span, all.len() as u32)));
            all.push(Function {
                name: declaration.name,
                has_linkage_name: declaration.has_linkage_name,
                declaration_line: declaration.line,
                spans: spans.into(),
                unit: id,
                offset,
                inline_tree: OnceLock::new(),
            });
        }
        Ok(Self { all, by_address: SpanMap::new(by_address) })
    }

    #[inline]
    pub fn at(&self, address: LinkedAddress) -> Option<(&Function<'s>, Span)> {
        self.by_address.get(address).map(|&(span, index)| (&self.all[index as usize], span))
    }
}
