//! From a probe to the names and indexes by which a probe profile knows it.

use runahead_binary::Span;
use runahead_binary::probes::{Probe, Probes, Tree};
use runahead_profile::{Frame, Location, Name, Names, guid};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Program;
use crate::program::Part;

/// A function on a probe's inline stack, and the probe or the inlined call in it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ProbeFrame {
    pub name: Name,
    pub checksum: u64,
    pub index: u32,
}

impl ProbeFrame {
    pub fn frame(&self) -> Frame {
        Frame { name: self.name, location: Location::new(self.index, 0) }
    }
}

/// The probes in `span` that stand before an instruction. No count can reach the others.
pub(crate) fn counted<'p>(
    program: &Program,
    probes: &'p Probes,
    span: Span,
) -> impl Iterator<Item = (&'p Tree, &'p Probe)> {
    let mut instructions = program.code().within(span).peekable();
    probes.within(span).filter(move |(_, probe)| {
        while instructions.next_if(|next| next.address < probe.address).is_some() {}
        instructions.peek().is_some_and(|next| next.address == probe.address)
    })
}

/// Interns the names of probes' functions.
pub(crate) struct ProbeNames<'a> {
    probes: &'a Probes<'a>,
    known: FxHashMap<u64, Option<(Name, u64)>>,
    frames: Vec<ProbeFrame>,
    sampled: FxHashSet<u64>,
}

impl<'a> ProbeNames<'a> {
    /// `parts` are of the functions that were sampled.
    pub fn new(program: &Program<'a>, probes: &'a Probes<'a>, parts: &[Part<'a>]) -> Self {
        let sampled = parts.iter().flat_map(|&part| program.names_of(part)).map(guid).collect();
        Self { probes, known: FxHashMap::default(), frames: Vec::new(), sampled }
    }

    /// The name and checksum of a function. One that a late compiler pass made has neither.
    pub fn function(&mut self, guid: u64, names: &mut Names) -> Option<(Name, u64)> {
        *self.known.entry(guid).or_insert_with(|| {
            self.probes.descriptor(guid).map(|found| (names.intern(found.name), found.checksum))
        })
    }

    /// The inline stack of `probe`, outermost first, from below the last unknown caller.
    pub fn frames(
        &mut self,
        tree: &Tree,
        probe: &Probe,
        names: &mut Names,
    ) -> Option<&[ProbeFrame]> {
        // A probe that lost its inline stack is filed under its own function. It is not to make
        // a nearly empty profile for one that never ran by itself.
        if tree.sentinel.is_some() && !self.sampled.contains(&tree.nodes[0].guid) {
            return None;
        }
        self.frames.clear();
        let callers = tree.inline_context(probe.node).map(|site| (site.node, site.index));
        for (node, index) in std::iter::once((probe.node, probe.index)).chain(callers) {
            match self.function(tree.nodes[node as usize].guid, names) {
                Some((name, checksum)) if index != 0 => {
                    self.frames.push(ProbeFrame { name, checksum, index });
                }
                _ => break,
            }
        }
        self.frames.reverse();
        (!self.frames.is_empty()).then_some(&self.frames)
    }
}
