//! The symbols that name code.

use std::sync::OnceLock;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashSet;

use crate::elf::Elf;
use crate::{LinkedAddress, Span};

/// The compiler defines this in a build with flow-sensitive discriminators.
const FLOW_SENSITIVE_MARKER: &[u8] = b"__llvm_fs_discriminator__";

/// A name for an address in an executable section.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Symbol<'s> {
    /// As the linker knows it: mangled, with any suffix.
    pub name: &'s [u8],
    /// Its code. This is empty if the symbol has no size.
    pub span: Span,
    /// Whether it is typed as a function rather than being a bare label.
    pub is_function: bool,
    /// Whether it is private to its object file.
    pub is_local: bool,
}

/// The symbol table, or the dynamic one if the file is stripped.
#[derive(Debug)]
pub struct Symbols<'s> {
    by_address: Vec<Symbol<'s>>,
    by_stem: OnceLock<Vec<(u64, u32)>>,
    flow_sensitive: bool,
}

/// A name without the suffixes that compilers give to parts and clones.
pub(crate) fn stem(name: &[u8]) -> &[u8] {
    memchr::memchr(b'.', name).map_or(name, |dot| &name[..dot])
}

fn stem_hash(name: &[u8]) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, stem(name))
}

impl<'s> Symbols<'s> {
    pub(crate) fn read(elf: &Elf<'s>) -> Self {
        let sections: FxHashSet<_> = elf.code_sections().map(|section| section.index()).collect();
        let table = if elf.has_symbols() { elf.file.symbols() } else { elf.file.dynamic_symbols() };
        let (mut by_address, mut flow_sensitive) = (Vec::new(), false);
        for symbol in table {
            let Some(section) = symbol.section_index() else { continue };
            let Ok(name @ [_, ..]) = symbol.name_bytes() else { continue };
            flow_sensitive |= name == FLOW_SENSITIVE_MARKER;
            // AArch64 marks where code and data start with these.
            let is_marker = matches!(stem(name), b"$x" | b"$d");
            if sections.contains(&section) && !is_marker {
                by_address.push(Symbol {
                    name,
                    span: Span::sized(symbol.address(), symbol.size()),
                    is_function: symbol.kind() == SymbolKind::Text,
                    is_local: symbol.is_local(),
                });
            }
        }
        by_address.sort_by_key(|symbol| symbol.span.start);
        Self { by_address, by_stem: OnceLock::new(), flow_sensitive }
    }

    /// All of them, by address; aliases keep the order of the table.
    pub fn all(&self) -> &[Symbol<'s>] {
        &self.by_address
    }

    /// Those that start at `address`.
    pub fn at(&self, address: LinkedAddress) -> &[Symbol<'s>] {
        let rest = &self.by_address[self.by_address.partition_point(|s| s.span.start < address)..];
        &rest[..rest.iter().take_while(|symbol| symbol.span.start == address).count()]
    }

    /// The symbol whose code holds `address`. One without a size reaches to the next symbol.
    pub fn containing(&self, address: LinkedAddress) -> Option<&Symbol<'s>> {
        let before =
            &self.by_address[..self.by_address.partition_point(|s| s.span.start <= address)];
        let nearest = before.last()?;
        // Labels inside a function do not hide it.
        let sized = before.iter().rfind(|symbol| symbol.span.end > symbol.span.start);
        let covering = sized.and_then(|sized| {
            self.at(sized.span.start).iter().find(|alias| alias.span.contains(address))
        });
        covering.or((nearest.span.end == nearest.span.start).then_some(nearest))
    }

    /// Those whose name equals `name` up to the first dot: its parts, clones and namesakes.
    pub fn related_to<'a>(&'a self, name: &'a [u8]) -> impl Iterator<Item = &'a Symbol<'s>> {
        let index = self.by_stem.get_or_init(|| {
            let hashes = self.by_address.iter().map(|symbol| stem_hash(symbol.name));
            let mut index: Vec<_> = hashes.zip(0..).collect();
            index.sort_unstable();
            index
        });
        let hash = stem_hash(name);
        index[index.partition_point(|entry| entry.0 < hash)..]
            .iter()
            .take_while(move |entry| entry.0 == hash)
            .map(|entry| &self.by_address[entry.1 as usize])
            .filter(move |symbol| stem(symbol.name) == stem(name))
    }

    /// Whether the binary was built with flow-sensitive discriminators.
    pub fn has_flow_sensitive_marker(&self) -> bool {
        self.flow_sensitive
    }
}
