//! The calls that were inlined into one function.

use std::collections::BinaryHeap;

use gimli::constants as dw;
use rustc_hash::FxHashMap;

use super::entry::Entry;
use super::{DebugInfo, FileId, Function, Position, SourceLocation};
use crate::{LinkedAddress, Span};

/// A function, or one copy of a function inlined into it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scope<'s> {
    /// The linkage name, or the plain name if there is none.
    pub name: &'s [u8],
    /// The line that the function is declared on, or 0.
    pub declaration_line: u32,
    /// The call that it replaced. The outermost scope has none.
    pub caller: Option<Position>,
}

#[derive(Debug)]
pub(super) struct InlineTree<'s> {
    pub scopes: Vec<Scope<'s>>,
    /// The innermost scope from each address on.
    pub innermost: Vec<(LinkedAddress, u32)>,
}

impl<'s> InlineTree<'s> {
    pub fn read(info: &DebugInfo<'s>, function: &Function<'s>) -> gimli::Result<Self> {
        let unit = info.unit(function.unit)?;
        let Function { name, declaration_line, .. } = *function;
        let mut scopes = vec![Scope { name, declaration_line, caller: None }];
        let mut spans = Vec::new();
        let mut declarations = FxHashMap::default();
        // The depth and scope of each enclosing call. `None` is a nested function, which is skipped.
        let mut open: Vec<(isize, Option<u32>)> = Vec::new();
        let mut entries = unit.entries_raw(Some(function.offset))?;
        if let Some(abbreviation) = entries.read_abbreviation()? {
            entries.skip_attributes(abbreviation.attributes())?;
        }
        while entries.next_depth() > 0 && !entries.is_empty() {
            let depth = entries.next_depth();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            while open.pop_if(|enclosing| enclosing.0 >= depth).is_some() {}
            let parent = open.last().map_or(Some(0), |enclosing| enclosing.1);
            let (dw::DW_TAG_inlined_subroutine, Some(parent)) = (abbreviation.tag(), parent) else {
                if abbreviation.tag() == dw::DW_TAG_subprogram {
                    open.push((depth, None));
                }
                entries.skip_attributes(abbreviation.attributes())?;
                continue;
            };
            let entry = Entry::read(&mut entries, abbreviation)?;
            let origin = entry.sole_origin();
            let declaration = match origin.and_then(|origin| declarations.get(&origin)) {
                Some(&known) => known,
                None => {
                    let declaration = entry.declaration(info, unit)?;
                    declarations.extend(origin.map(|origin| (origin, declaration)));
                    declaration
                }
            };
            let scope = scopes.len() as u32;
            entry.spans(info, unit, |span| spans.push((span, scope)))?;
            let location = SourceLocation {
                file: entry
                    .call_file
                    .map_or(FileId::UNKNOWN, |index| FileId { unit: function.unit, index }),
                line: entry.call_line,
                discriminator: entry.discriminator,
            };
            scopes.push(Scope {
                name: declaration.name,
                declaration_line: declaration.line,
                caller: Some(Position { scope: parent, location }),
            });
            open.push((depth, Some(scope)));
        }
        Ok(Self { scopes, innermost: flatten(spans) })
    }
}

/// Gives each address to the last scope that covers it, which is the deepest, or else to scope 0.
fn flatten(mut spans: Vec<(Span, u32)>) -> Vec<(LinkedAddress, u32)> {
    spans.sort_unstable_by_key(|entry| entry.0.start);
    let mut waiting = spans.into_iter().peekable();
    let mut covering = BinaryHeap::new();
    let mut steps: Vec<(LinkedAddress, u32)> = Vec::new();
    loop {
        let next_start = waiting.peek().map(|entry| entry.0.start);
        let next_end = covering.peek().map(|&(_, end)| end);
        let Some(address) = next_start.into_iter().chain(next_end).min() else { return steps };
        while let Some((span, scope)) = waiting.next_if(|entry| entry.0.start == address) {
            covering.push((scope, span.end));
        }
        while covering.peek().is_some_and(|&(_, end)| end <= address) {
            covering.pop();
        }
        let scope = covering.peek().map_or(0, |&(scope, _)| scope);
        if steps.last().is_none_or(|step| step.1 != scope) {
            steps.push((address, scope));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::span::step_at;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn the_last_covering_scope_wins(
            spans in proptest::collection::vec((0..30u64, 1..15u64, 1..8u32), 0..12),
        ) {
            let spans: Vec<_> =
                spans.iter().map(|&(start, size, scope)| (Span::sized(start, size), scope)).collect();
            let steps = flatten(spans.clone());
            for address in (0..50).map(LinkedAddress) {
                let covering = spans.iter().filter(|entry| entry.0.contains(address));
                prop_assert_eq!(
                    step_at(&steps, &mut 0, address).copied().unwrap_or(0),
                    covering.map(|entry| entry.1).max().unwrap_or(0)
                );
            }
        }
    }
}
