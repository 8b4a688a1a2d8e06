//! How many bytes a function's own code takes, alone and where it was inlined.

use runahead_binary::Span;
use runahead_binary::probes::{Probes, Tree};
use runahead_profile::{Frame, Location, Name, Names};
use rustc_hash::FxHashMap;

use super::tree::sibling_rank;
use crate::paths::{PathId, Paths};
use crate::probe_frames::ProbeNames;
use crate::source::{Locator, Place, ScopeNames};
use crate::{Error, Program, discriminator};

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
    pub fn measure(program: &Program, spans: &[Span], names: &mut Names) -> Result<Self, Error> {
        let mut sizes = Self::default();
        let (mut locator, mut scope_names) = (Locator::new(program), ScopeNames::default());
        let mut probe_names = program.probes.map(|probes| (probes, ProbeNames::new(probes)));
        let mut frames = Vec::new();
        for &span in spans {
            let mut scopes = FxHashMap::<u32, (Place, u32)>::default();
            for instruction in program.code().within(span) {
                if let Some(place) = locator.place(instruction.address)? {
                    let scope = scopes.entry(place.position.scope).or_insert((place, 0));
                    scope.1 += u32::from(instruction.length);
                }
            }
            for &(place, bytes) in scopes.values() {
                frames.clear();
                frames.extend(place.outwards().map(|place| {
                    let raw = place.raw_location();
                    let location = match program.uses_probes() {
                        true => Location::new(discriminator::probe_index(raw.discriminator), 0),
                        false => raw,
                    };
                    Frame { name: scope_names.get(&place, names), location }
                }));
                sizes.add(&frames, bytes, names);
            }
            if let Some((probes, probe_names)) = &mut probe_names {
                sizes.add_probed(probes, probe_names, span, scopes.is_empty(), names);
            }
        }
        Ok(sizes)
    }

    /// An inlinee that has probes but no code left has size 0. If there is no debug info to
    /// `measure` by, the code up to the next probe counts as a probe's.
    fn add_probed(
        &mut self,
        probes: &Probes,
        probe_names: &mut ProbeNames,
        span: Span,
        measure: bool,
        names: &mut Names,
    ) {
        let mut nodes = FxHashMap::default();
        let mut found = probes.within(span).peekable();
        while let Some((tree, probe)) = found.next() {
            let end = found.peek().map_or(span.end, |next| next.1.address);
            let node = nodes.entry((std::ptr::from_ref::<Tree>(tree), probe.node));
            node.or_insert((tree, probe, 0)).2 +=
                u32::from(measure) * (end.0 - probe.address.0) as u32;
        }
        let mut frames = Vec::new();
        for (tree, probe, bytes) in nodes.into_values() {
            frames.clear();
            let stack = probe_names.frames(tree, probe, names).unwrap_or_default();
            frames.extend(stack.iter().rev().map(|frame| frame.frame()));
            self.add(&frames, bytes, names);
        }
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
