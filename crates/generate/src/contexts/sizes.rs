//! How many bytes a function's own code takes, alone and where it was inlined.

use std::iter;

use rayon::prelude::*;
use runahead_binary::Span;
use runahead_binary::probes::{CallSite, Tree};
use runahead_profile::{Frame, Location, Name, Names, guid};
use rustc_hash::FxHashMap;

use super::tree::sibling_rank;
use crate::paths::{PathId, Paths};
use crate::probe_frames::ProbeNames;
use crate::program::Part;
use crate::sampled::whole_functions;
use crate::source::{Locator, Place, ScopeNames};
use crate::{Error, PreInliner, Program, discriminator};

/// A path is a function, then the functions that it was inlined into, innermost first.
#[derive(Default)]
pub(super) struct Sizes {
    paths: Paths<Frame>,
    bytes: FxHashMap<PathId, u32>,
    /// The longer path that stands in for one without a size, with its rank.
    stand_ins: FxHashMap<PathId, (u64, PathId)>,
    guids: FxHashMap<Name, u64>,
}

impl Sizes {
    /// Measures the functions that `parts` belong to.
    pub fn measure<'a>(
        program: &Program<'a>,
        parts: &[Part<'a>],
        policy: &PreInliner,
        names: &mut Names,
    ) -> Result<Self, Error> {
        let spans = whole_functions(program, parts)?;
        let measured = spans.par_iter().map(|&span| bytes_by_scope(program, span, policy));
        let measured: Vec<_> = measured.collect::<Result<_, _>>()?;

        let (mut sizes, mut scope_names) = (Self::default(), ScopeNames::default());
        for &(place, bytes) in measured.iter().flatten() {
            let frames = place.outwards().map(|place| {
                let raw = place.raw_location();
                let location = match program.uses_probes() {
                    true => Location::new(discriminator::probe_index(raw.discriminator), 0),
                    false => raw,
                };
                Frame { name: scope_names.get(&place, names), location }
            });
            sizes.add(&Vec::from_iter(frames), bytes, names);
        }

        let Some(probes) = program.probes else { return Ok(sizes) };
        let mut probe_names = ProbeNames::new(program, probes, &[]);
        let mut add = |tree: &Tree, node: u32, bytes: u32| {
            let sites = iter::once(CallSite { node, index: 0 }).chain(tree.inline_context(node));
            let frames = sites.map_while(|site| {
                let (name, _) = probe_names.function(tree.nodes[site.node as usize].guid, names)?;
                Some(Frame { name, location: Location::new(site.index, 0) })
            });
            sizes.add(&Vec::from_iter(frames), bytes, names);
        };
        // An inlinee that has probes but no code left is known to take no room.
        for tree in parts.iter().filter_map(|part| probes.tree_of(guid(part.name))) {
            tree.probes
                .chunk_by(|a, b| a.node == b.node)
                .for_each(|own| add(&tree, own[0].node, 0));
        }
        // Without debug info, the code up to the next probe counts as a probe's.
        for (&span, _) in spans.iter().zip(&measured).filter(|(_, scopes)| scopes.is_empty()) {
            let ends = probes.within(span).skip(1).map(|next| next.1.address).chain([span.end]);
            for ((tree, probe), end) in probes.within(span).zip(ends) {
                add(tree, probe.node, (end.0 - probe.address.0) as u32);
            }
        }
        Ok(sizes)
    }

    /// `frames` is an inline stack, innermost first.
    fn add(&mut self, frames: &[Frame], bytes: u32, names: &Names) {
        let Some((&leaf, callers)) = frames.split_first() else { return };
        let mut path = PathId::EMPTY;
        for &frame in [Frame { location: Location::default(), ..leaf }].iter().chain(callers) {
            let (known, shorter) = (self.paths.id_limit(), path);
            path = self.paths.child(shorter, frame);
            if path.index() == known {
                let guid = *self.guids.entry(frame.name).or_insert_with(|| names.guid(frame.name));
                let ranked = (sibling_rank(guid, frame.location), path);
                let first = self.stand_ins.entry(shorter).or_insert(ranked);
                *first = ranked.min(*first);
            }
        }
        let sum = self.bytes.entry(path).or_default();
        *sum = sum.saturating_add(bytes);
    }

    /// The size of the copy whose inliners match most of `calls`, or else of any copy.
    pub fn of(&self, calls: impl Iterator<Item = Frame>) -> u32 {
        let (mut path, mut site, mut size) = (PathId::EMPTY, Location::default(), None);
        for call in calls {
            let Some(longer) = self.paths.find(path, Frame { location: site, ..call }) else {
                break;
            };
            (path, site) = (longer, call.location);
            size = self.bytes.get(&path).or(size);
        }
        let stand_in = |path: &PathId| self.stand_ins.get(path).map(|ranked| ranked.1);
        let mut others = std::iter::successors(stand_in(&path), stand_in);
        size.or_else(|| others.find_map(|path| self.bytes.get(&path))).copied().unwrap_or(0)
    }
}

/// A place in each function or inlined copy that has code in `span`, with the size of that code.
fn bytes_by_scope<'a>(
    program: &Program<'a>,
    span: Span,
    policy: &PreInliner,
) -> Result<Vec<(Place<'a>, u32)>, Error> {
    let (mut locator, mut scopes) = (Locator::new(program), FxHashMap::default());
    let copies =
        if policy.count_discarded_copies { program.debug_info.copies(span.start) } else { 1 };
    for instruction in program.code().within(span) {
        if let Some(place) = locator.place(instruction.address)? {
            scopes.entry(place.position.scope).or_insert((place, 0)).1 +=
                u32::from(instruction.length) * copies;
        }
    }
    Ok(scopes.into_values().collect())
}
