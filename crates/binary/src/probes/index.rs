//! Probes by address.
//!
//! The section has no table of contents, so one pass notes where each tree lies and which
//! addresses it covers. Trees are kept only once an address in them is asked about.

use std::sync::OnceLock;

use rayon::prelude::*;
use runahead_files::{Cursor, Damage};
use rustc_hash::FxHashMap;

use super::decode::Decoder;
use super::{
    Chain, DESCRIPTOR_SECTION, Descriptor, Kind, PROBE_SECTION, Probe, Tree, decode_descriptors,
    guid,
};
use crate::elf::Elf;
use crate::span::SpanMap;
use crate::{Error, LinkedAddress, Span, Symbols};

/// All that is needed to decode one tree again.
#[derive(Clone)]
struct Bookmark<'s> {
    cursor: Cursor<'s>,
    chain: Chain,
    symbol: Option<LinkedAddress>,
}

impl Bookmark<'_> {
    fn decode(&self) -> Tree {
        let mut tree = Tree::default();
        Decoder::new(self.cursor.clone(), self.chain)
            .tree(&mut tree, &mut |_| self.symbol)
            .expect("the survey decoded the same bytes");
        tree
    }
}

/// Trees whose addresses overlap: nearly always the one tree of one symbol.
struct Cluster<'s> {
    bookmarks: Vec<Bookmark<'s>>,
    decoded: OnceLock<Decoded>,
}

struct Decoded {
    trees: Vec<Tree>,
    /// Each probe's address, tree and place in the tree, sorted.
    by_address: Vec<(LinkedAddress, u32, u32)>,
}

/// The pseudo-probes of a binary.
pub struct Probes<'s> {
    sections: [&'s [u8]; 2],
    descriptors: FxHashMap<u64, Descriptor<'s>>,
    /// The hash of each symbol's name and its address, sorted.
    symbols: Vec<(u64, LinkedAddress)>,
    clusters: SpanMap<Cluster<'s>>,
    last_trees: FxHashMap<u64, Bookmark<'s>>,
}

impl<'s> Probes<'s> {
    pub(crate) fn read(elf: &Elf<'s>, symbols: &Symbols) -> Result<Option<Self>, Error> {
        let (Some(descriptor_section), Some(probe_section)) =
            (elf.section(DESCRIPTOR_SECTION)?, elf.section(PROBE_SECTION)?)
        else {
            return Ok(None);
        };
        let descriptors = decode_descriptors(descriptor_section)
            .map_err(|damage| Error::Probes { section: DESCRIPTOR_SECTION, damage })?;
        let mut symbols: Vec<_> =
            symbols.all().par_iter().map(|symbol| (guid(symbol.name), symbol.span.start)).collect();
        symbols.sort_unstable();
        symbols.dedup();
        let mut last_trees = FxHashMap::default();
        let clusters = survey(probe_section, &symbols, &mut last_trees)
            .map_err(|damage| Error::Probes { section: PROBE_SECTION, damage })?;
        Ok(Some(Self {
            sections: [descriptor_section, probe_section],
            // Of namesakes from different files, the first counts.
            descriptors: descriptors.iter().rev().map(|&found| (found.guid, found)).collect(),
            symbols,
            clusters,
            last_trees,
        }))
    }

    /// The bytes of `.pseudo_probe_desc` and of `.pseudo_probe`.
    pub fn sections(&self) -> [&'s [u8]; 2] {
        self.sections
    }

    /// The address of the symbol whose name has this hash, for [`decode`](super::decode).
    pub fn symbol_address(&self, guid: u64) -> Option<LinkedAddress> {
        namesakes(&self.symbols, guid).first().map(|symbol| symbol.1)
    }

    /// Whether no probe has an address, as when the symbols were stripped.
    pub fn is_empty(&self) -> bool {
        self.clusters.is_empty()
    }

    /// The function with this hash. One that a late compiler pass made may have no descriptor.
    #[inline]
    pub fn descriptor(&self, guid: u64) -> Option<&Descriptor<'s>> {
        self.descriptors.get(&guid)
    }

    /// Every descriptor, in no particular order.
    pub fn descriptors(&self) -> impl Iterator<Item = &Descriptor<'s>> {
        self.descriptors.values()
    }

    /// The function that `probe` was inlined into, if it was.
    pub fn inliner(&self, tree: &Tree, probe: &Probe) -> Option<&Descriptor<'s>> {
        let site = tree.inline_context(probe.node).next()?;
        self.descriptor(tree.nodes[site.node as usize].guid)
    }

    /// The trees that have probes around `span`.
    pub fn trees(&self, span: Span) -> impl Iterator<Item = &Tree> {
        self.clusters.overlapping(span).flat_map(|(_, cluster)| &cluster.decoded().trees)
    }

    /// The tree of the function with this hash or, if it has several, the last.
    pub fn tree_of(&self, guid: u64) -> Option<Tree> {
        self.last_trees.get(&guid).map(Bookmark::decode)
    }

    /// The probes in `span`, by address and then in the order of the section.
    pub fn within(&self, span: Span) -> impl Iterator<Item = (&Tree, &Probe)> {
        self.clusters.overlapping(span).flat_map(move |(_, cluster)| {
            let Decoded { trees, by_address } = cluster.decoded();
            by_address[by_address.partition_point(|entry| entry.0 < span.start)..]
                .iter()
                .take_while(move |entry| entry.0 < span.end)
                .map(|&(_, tree, probe)| {
                    let tree = &trees[tree as usize];
                    (tree, &tree.probes[probe as usize])
                })
        })
    }

    /// The probes of the instruction at `address`.
    pub fn at(&self, address: LinkedAddress) -> impl Iterator<Item = (&Tree, &Probe)> {
        self.within(Span::sized(address.0, 1))
    }

    /// The probe of the call or tail jump at `address`. Calls that were merged may have none.
    pub fn call_at(&self, address: LinkedAddress) -> Option<(&Tree, &Probe)> {
        self.at(address).find(|(_, probe)| probe.kind != Kind::Block)
    }
}

fn namesakes(symbols: &[(u64, LinkedAddress)], guid: u64) -> &[(u64, LinkedAddress)] {
    let rest = &symbols[symbols.partition_point(|symbol| symbol.0 < guid)..];
    &rest[..rest.partition_point(|symbol| symbol.0 == guid)]
}

fn survey<'s>(
    section: &'s [u8],
    symbols: &[(u64, LinkedAddress)],
    last_trees: &mut FxHashMap<u64, Bookmark<'s>>,
) -> Result<SpanMap<Cluster<'s>>, Damage> {
    let mut decoder = Decoder::new(Cursor::new(section), Chain::default());
    let (mut tree, mut found) = (Tree::default(), Vec::new());
    let mut uses = FxHashMap::<u64, usize>::default();
    while !decoder.cursor.rest().is_empty() {
        let mut bookmark =
            Bookmark { cursor: decoder.cursor.clone(), chain: decoder.chain, symbol: None };
        decoder.tree(&mut tree, &mut |guid| {
            bookmark.symbol = match namesakes(symbols, guid) {
                [] => None,
                [only] => Some(only.1),
                // The linker keeps trees in the order of their code, which pairs up namesakes.
                several => {
                    let earlier = *uses.entry(guid).and_modify(|uses| *uses += 1).or_default();
                    Some(several[earlier.min(several.len() - 1)].1)
                }
            };
            bookmark.symbol
        })?;
        last_trees.insert(tree.nodes[0].guid, bookmark.clone());
        let addresses = || tree.probes.iter().map(|probe| probe.address.0);
        if let (true, Some(first), Some(last)) =
            (decoder.chain.anchored, addresses().min(), addresses().max())
        {
            found.push((Span::new(first, last.saturating_add(1)), bookmark));
        }
    }

    found.sort_by_key(|entry| entry.0.start);
    let mut clusters: Vec<(Span, Cluster)> = Vec::new();
    for (span, bookmark) in found {
        match clusters.last_mut() {
            Some((joined, cluster)) if span.start < joined.end => {
                joined.end = joined.end.max(span.end);
                cluster.bookmarks.push(bookmark);
            }
            _ => clusters
                .push((span, Cluster { bookmarks: vec![bookmark], decoded: OnceLock::new() })),
        }
    }
    for (_, cluster) in &mut clusters {
        cluster.bookmarks.sort_by_key(|bookmark| bookmark.cursor.offset());
    }
    Ok(SpanMap::new(clusters))
}

impl Cluster<'_> {
    #[inline]
    fn decoded(&self) -> &Decoded {
        self.decoded.get_or_init(|| {
            let (mut trees, mut by_address) = (Vec::new(), Vec::new());
            for (id, bookmark) in (0..).zip(&self.bookmarks) {
                let tree = bookmark.decode();
                let places = tree.probes.iter().zip(0..).filter(|(probe, _)| !probe.dangling);
                by_address.extend(places.map(|(probe, place)| (probe.address, id, place)));
                trees.push(tree);
            }
            by_address.sort_unstable();
            Decoded { trees, by_address }
        })
    }
}
