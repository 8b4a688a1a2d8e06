//! A binary's functions as profiles know them: by name, whatever their parts and namesakes.

use runahead_binary::probes::Probes;
use runahead_binary::{Binary, Code, DebugInfo, LinkedAddress, Span, Symbol};
use runahead_profile::{Suffixes, canonical_name};

use crate::Error;
use crate::gcc::Gcc;

/// What turns a symbol's name into its function's, where there is no debug info.
const SYMBOL_SUFFIXES: &[&str] = &[
    ".cleanup",
    ".destroy",
    ".resume",
    ".cold",
    ".warm",
    ".llvm.",
    ".part.",
    ".isra.",
    ".constprop.",
    ".lto_priv.",
];

/// The name that LLVM looks a callee up by.
fn canonical(name: &[u8]) -> &[u8] {
    canonical_name(name, Suffixes::KeepUnique)
}

/// Strips each suffix in turn, with its number if it takes one, where it ends the name.
fn function_of(mut name: &[u8]) -> &[u8] {
    for suffix in SYMBOL_SUFFIXES {
        let Some(dot) = name.iter().rposition(|&byte| byte == b'.') else { break };
        let end = if suffix.ends_with('.') { dot + 1 } else { name.len() };
        name = name[..end].strip_suffix(suffix.as_bytes()).unwrap_or(name);
    }
    name
}

/// One unbroken piece of a function.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Part<'a> {
    pub name: &'a [u8],
    pub span: Span,
}

/// Which of a binary's descriptions of itself to use.
#[derive(Debug, Clone, Copy)]
pub struct Correlation {
    /// Use pseudo-probes, if it has them, rather than lines.
    pub probes: bool,
    /// With probes, take the functions that debug info lacks from the symbol table.
    pub symbols: bool,
}

impl Default for Correlation {
    fn default() -> Self {
        Self { probes: true, symbols: true }
    }
}

/// A binary, ready to have counts attributed to its source.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub(crate) binary: &'a Binary<'a>,
    pub(crate) debug_info: &'a DebugInfo<'a>,
    pub(crate) probes: Option<&'a Probes<'a>>,
    /// Set if the profile is for GCC rather than LLVM.
    pub(crate) gcc: Option<Gcc>,
    functions_from_symbols: bool,
}

impl<'a> Program<'a> {
    /// Fails if the binary has nothing that ties addresses to source.
    pub fn new(binary: &'a Binary<'a>, correlation: Correlation) -> Result<Self, Error> {
        let program = Self::undescribed(binary, correlation)?;
        match program.probes {
            Some(probes) if probes.is_empty() => Err(Error::NoSymbols),
            _ if program.debug_info.is_empty() && !program.functions_from_symbols => {
                Err(Error::NoDebugInfo)
            }
            _ => Ok(program),
        }
    }

    /// Takes any binary, which is enough for counting by address.
    pub fn undescribed(binary: &'a Binary<'a>, correlation: Correlation) -> Result<Self, Error> {
        let probes = if correlation.probes { binary.probes()? } else { None };
        let functions_from_symbols = probes.is_some() && correlation.symbols;
        Ok(Self {
            binary,
            debug_info: binary.debug_info()?,
            probes,
            gcc: None,
            functions_from_symbols,
        })
    }

    /// The file itself.
    pub fn binary(&self) -> &'a Binary<'a> {
        self.binary
    }

    /// Whether its profile will be keyed by pseudo-probes.
    pub fn uses_probes(&self) -> bool {
        self.probes.is_some()
    }

    /// What ties its addresses to source.
    pub(crate) fn description(&self) -> &'static str {
        if self.uses_probes() { "pseudo-probes" } else { "debug info" }
    }

    pub(crate) fn code(&self) -> &'a Code<'a> {
        self.binary.code()
    }

    pub(crate) fn is_flow_sensitive(&self) -> bool {
        self.binary.symbols().has_flow_sensitive_marker()
    }

    fn part_from(&self, symbol: &Symbol<'a>) -> Option<Part<'a>> {
        (self.functions_from_symbols && symbol.is_function && symbol.span.start < symbol.span.end)
            .then(|| Part { name: function_of(symbol.name), span: symbol.span })
    }

    #[inline]
    pub(crate) fn part_at(&self, address: LinkedAddress) -> Result<Option<Part<'a>>, Error> {
        Ok(match self.debug_info.function_at(address)? {
            Some((function, span)) => Some(Part { name: function.name, span }),
            None => {
                self.binary.symbols().containing(address).and_then(|symbol| self.part_from(symbol))
            }
        })
    }

    /// The code of every function with the name of `part`. The symbol table leads to those in
    /// other units, so that no more units are read than hold one.
    pub(crate) fn spans_of(&self, part: Part<'a>) -> Result<Vec<Span>, Error> {
        let related = self.binary.symbols().related_to(part.name).map(|symbol| symbol.span.start);
        let mut spans = Vec::new();
        for address in related.chain([part.span.start]) {
            match self.debug_info.function_at(address)? {
                Some((function, _)) if function.name == part.name => spans.extend(&function.spans),
                Some(_) => {}
                None => spans.extend(
                    self.part_at(address)?
                        .filter(|other| other.name == part.name)
                        .map(|other| other.span),
                ),
            }
        }
        spans.sort_unstable();
        spans.dedup();
        Ok(spans)
    }

    /// Every part of every function. This reads all the debug info.
    pub(crate) fn all_parts(&self) -> Result<Vec<Part<'a>>, Error> {
        let mut parts = Vec::new();
        for function in self.debug_info.functions()? {
            parts.extend(function.spans.iter().map(|&span| Part { name: function.name, span }));
        }
        for part in self.binary.symbols().all().iter().filter_map(|symbol| self.part_from(symbol)) {
            if self.debug_info.function_at(part.span.start)?.is_none() {
                parts.push(part);
            }
        }
        Ok(parts)
    }

    /// The function that a branch to `target` calls. A jump to a cold part calls none.
    pub(crate) fn callee(&self, target: LinkedAddress) -> Result<Option<&'a [u8]>, Error> {
        // Most branches stay inside a function, and need no debug info to say so.
        let symbols = self.binary.symbols().at(target);
        if symbols.is_empty() && self.binary.symbols().containing(target).is_some() {
            return Ok(None);
        }
        let Some(part) = self.part_at(target)?.filter(|part| part.span.start == target) else {
            return Ok(None);
        };
        if self.gcc.is_some() {
            // Every clone is entered by a call, but a part only carries one on.
            let is_part = |name| {
                [".cold", ".part."]
                    .iter()
                    .any(|mark| memchr::memmem::find(name, mark.as_bytes()).is_some())
            };
            return Ok(symbols.iter().any(|symbol| !is_part(symbol.name)).then_some(part.name));
        }
        let is_entry = symbols.iter().any(|symbol| canonical(symbol.name) == part.name)
            || self.spans_of(part)?.len() == 1;
        Ok(is_entry.then(|| canonical(self.probe_name(part).unwrap_or(part.name))))
    }

    /// The name that probes know a function by, where debug info lacks its linkage name.
    fn probe_name(&self, part: Part<'a>) -> Option<&'a [u8]> {
        let probes = self.probes?;
        self.names_of(part).find(|name| probes.descriptor(runahead_profile::guid(name)).is_some())
    }

    /// The name of `part`, then any that its symbols give it.
    pub(crate) fn names_of(&self, part: Part<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let symbols =
            self.functions_from_symbols.then(|| self.binary.symbols().at(part.span.start));
        let names = symbols.into_iter().flatten().map(|symbol| function_of(symbol.name));
        std::iter::once(part.name).chain(names.filter(move |&name| name != part.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_suffixes_at_the_end_are_stripped() {
        for (name, callee, function) in [
            ("f.llvm.12", "f", "f"),
            ("f.part.0.llvm.12", "f", "f"),
            ("f.__uniq.7.llvm.12", "f.__uniq.7", "f.__uniq.7"),
            ("f.llvm.12.cold", "f.llvm.12.cold", "f"),
            ("f.constprop.0.isra.0", "f.constprop.0.isra.0", "f"),
            ("init.3", "init.3", "init.3"),
        ] {
            assert_eq!(canonical(name.as_bytes()), callee.as_bytes());
            assert_eq!(function_of(name.as_bytes()), function.as_bytes());
        }
    }
}
