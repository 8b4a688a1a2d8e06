//! The inline index: from an address to its function, inline frames and source lines.
//!
//! There are three levels, each read on first use: the units and their addresses; the functions
//! and the line table of a unit; the inlined calls of a function.

mod entry;
mod functions;
mod inlining;
mod lines;
mod sections;
mod split;
mod units;

use rayon::prelude::*;

pub use functions::Function;
pub use inlining::Scope;
pub use lines::{FileId, SourceFile, SourceLocation};
pub use units::DebugInfo;

use crate::span::step_at;
use crate::{Error, LinkedAddress, Span};

type Reader<'s> = gimli::EndianSlice<'s, gimli::RunTimeEndian>;

/// One function on the inline stack of an address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Frame<'s> {
    /// The linkage name, or the plain name if there is none.
    pub name: &'s [u8],
    /// The line that the function is declared on, or 0.
    pub declaration_line: u32,
    /// The place in that function: the inlined call or, in the last frame, the instruction.
    pub location: SourceLocation,
}

/// Where one instruction comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// The innermost function, as an index into [`SourceMap::scopes`].
    pub scope: u32,
    /// The place in it.
    pub location: SourceLocation,
}

/// The positions of one function's instructions. Asking in address order is fastest.
#[derive(Debug, Clone)]
pub struct SourceMap<'a, 's> {
    tree: &'a inlining::InlineTree<'s>,
    lines: &'a [(LinkedAddress, SourceLocation)],
    hints: [usize; 2],
}

impl<'a, 's> SourceMap<'a, 's> {
    /// The function itself, then the calls inlined into it. Parents come before their children.
    pub fn scopes(&self) -> &'a [Scope<'s>] {
        &self.tree.scopes
    }

    /// The position of an address inside the function.
    #[inline]
    pub fn position(&mut self, address: LinkedAddress) -> Position {
        let scope = step_at(&self.tree.innermost, &mut self.hints[0], address);
        let location = step_at(self.lines, &mut self.hints[1], address);
        Position {
            scope: scope.copied().unwrap_or(0),
            location: location.copied().unwrap_or(SourceLocation::UNKNOWN),
        }
    }

    /// The inline stack of a position, outermost first.
    pub fn frames(&self, position: Position) -> Vec<Frame<'s>> {
        let mut frames = Vec::new();
        let mut next = Some(position);
        while let Some(Position { scope, location }) = next {
            let Scope { name, declaration_line, caller } = self.scopes()[scope as usize];
            frames.push(Frame { name, declaration_line, location });
            next = caller;
        }
        frames.reverse();
        frames
    }
}

impl<'s> DebugInfo<'s> {
    /// The inline stack at `address`, outermost first. It is empty where there is no debug info.
    pub fn frames(&self, address: LinkedAddress) -> Result<Vec<Frame<'s>>, Error> {
        let Some((function, _)) = self.function_at(address)? else { return Ok(Vec::new()) };
        let mut map = self.source_map(function)?;
        let position = map.position(address);
        Ok(map.frames(position))
    }

    /// The function that holds `address`, and which of its parts does.
    #[inline]
    pub fn function_at(
        &self,
        address: LinkedAddress,
    ) -> Result<Option<(&Function<'s>, Span)>, Error> {
        let Some(unit) = self.unit_at(address) else { return Ok(None) };
        Ok(self.functions_of(unit)?.at(address))
    }

    /// Every function that has code, in the order of the units. This reads all of them.
    pub fn functions(&self) -> Result<impl Iterator<Item = &Function<'s>>, Error> {
        let units: Vec<_> =
            self.unit_ids().into_par_iter().map(|unit| self.functions_of(unit)).collect();
        let units: Vec<_> = units.into_iter().collect::<Result<_, _>>()?;
        Ok(units.into_iter().flat_map(|unit| &unit.all))
    }

    /// The positions of the instructions of `function`.
    pub fn source_map<'a>(
        &'a self,
        function: &'a Function<'s>,
    ) -> Result<SourceMap<'a, 's>, Error> {
        let tree = self.inline_tree_of(function)?;
        Ok(SourceMap { tree, lines: self.lines_of(function.unit)?, hints: [0; 2] })
    }

    /// Reads the units that hold `addresses` in parallel, so that look-ups there need not wait.
    /// Damage is reported by the look-up that meets it.
    pub fn prepare(&self, addresses: impl IntoIterator<Item = LinkedAddress>) {
        let mut wanted = vec![false; self.unit_ids().len()];
        for unit in addresses.into_iter().filter_map(|address| self.unit_at(address)) {
            wanted[unit as usize] = true;
        }
        self.unit_ids().into_par_iter().filter(|&unit| wanted[unit as usize]).for_each(|unit| {
            let _ = rayon::join(|| self.functions_of(unit), || self.lines_of(unit));
        });
    }
}
