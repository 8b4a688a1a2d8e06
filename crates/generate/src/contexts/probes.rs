//! Fills the tree from probes. Ranges count blocks, and branches count calls.

use std::ops::Range as Indexes;

use runahead_binary::probes::{Kind, Probe, Probes, Tree as ProbeTree};
use runahead_binary::{LinkedAddress, Span};
use runahead_profile::{Attributes, Frame, Location, Names, Samples};
use rustc_hash::FxHashMap;

use super::tail_calls::TailCalls;
use super::tree::{NodeId, ROOT, Tree};
use crate::counts::{Counted, Counts, Range, coverage};
use crate::paths::{PathId, Paths, Shortener};
use crate::probe_frames::{self, ProbeFrame, ProbeNames};
use crate::program::Part;
use crate::sampled::Sampled;
use crate::{ContextOptions, Error, Program};

/// A function or an inlined copy of one, as its probes see it.
struct Scope<'a> {
    /// Its inline stack, outermost first. Empty if it has no name.
    frames: Box<[ProbeFrame]>,
    is_inlined: bool,
    /// One of its inliners is unknown, so no caller further out can be told.
    is_cut_off: bool,
    /// The function that holds its code.
    holder: Option<&'a [u8]>,
}

/// A probe, in the order in which samples take them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    scope: u32,
    location: Location,
}

struct Builder<'a> {
    program: Program<'a>,
    probes: &'a Probes<'a>,
    probe_names: ProbeNames<'a>,
    tree: Tree,
    /// Parallel to the tree's blanks.
    scopes: Vec<Scope<'a>>,
    scope_ids: FxHashMap<(*const ProbeTree, u32), u32>,
    call_sites: FxHashMap<LinkedAddress, Option<Site>>,
    tail_calls: Option<TailCalls<'a>>,
    inferred: FxHashMap<(LinkedAddress, u32), Vec<LinkedAddress>>,
    frames: Paths<Frame>,
    shortener: Shortener,
    nodes: Vec<Option<(NodeId, Location)>>,
}

/// The frames of a context's calls, and the innermost call.
type Callers = (PathId, Option<LinkedAddress>);

pub(super) struct Input<'i, 'a> {
    pub counts: &'i Counts,
    /// The contexts of `counts`.
    pub calls: &'i Paths<LinkedAddress>,
    /// The distinct calls in them.
    pub callers: &'i [LinkedAddress],
    pub sampled: &'i Sampled<'a>,
    /// The code that any of these touches.
    pub parts: &'i [Part<'a>],
}

pub(super) fn tree<'a>(
    program: &Program<'a>,
    probes: &'a Probes<'a>,
    &Input { counts, calls, callers, sampled, parts }: &Input<'_, 'a>,
    options: &ContextOptions,
) -> Result<Tree, Error> {
    // A trace sees its own tail calls, but not those before the stack that it starts from.
    let infers = options.max_inferred_frames != Some(0);
    let tail_calls = infers.then(|| TailCalls::new(program, sampled, options.max_inferred_frames));
    let mut builder = Builder {
        program: *program,
        probes,
        probe_names: ProbeNames::new(program, probes, parts),
        tree: Tree::new(Names::default()),
        scopes: Vec::new(),
        scope_ids: FxHashMap::default(),
        call_sites: FxHashMap::default(),
        tail_calls: tail_calls.transpose()?,
        inferred: FxHashMap::default(),
        frames: Paths::default(),
        shortener: Shortener::new(options.max_recursion_width, options.max_depth),
        nodes: Vec::new(),
    };
    builder.tree.reserve(counts.ranges.len() + counts.branches.len());
    let blocks = Blocks::new(&mut builder, sampled)?;
    for call in callers.iter().copied().chain(sampled.branches.iter().map(|b| b.0.from)) {
        builder.learn_call(call)?;
    }

    let (mut expanded, mut hits) = (Vec::new(), Vec::new());
    let mut sums = vec![0u64; blocks.sites.len()];
    for (context, ranges, branches) in counts.by_context() {
        let callers = calls.fold(&mut expanded, context, (PathId::EMPTY, None), |outer, call| {
            (builder.through_call(outer, call), Some(call))
        });
        blocks.count(ranges, &mut sums, &mut hits);
        for hits in hits.chunk_by(|a, b| a.0.scope == b.0.scope) {
            builder.add_blocks(callers, hits);
        }
        for &Counted { item: branch, count, .. } in branches {
            let Some(site) = builder.call_sites[&branch.from] else { continue };
            let Some(node) = builder.node(callers, site.scope) else { continue };
            let callee = sampled.callee(branch.to).map(|name| builder.tree.names.intern(name));
            let samples = builder.tree.samples_mut(node);
            add(samples, Location::new(site.location.offset, 0), count);
            if let Some(callee) = callee {
                samples.add_target(site.location, callee, count);
            }
        }
    }
    Ok(builder.tree)
}

fn add(samples: &mut Samples, location: Location, count: u64) {
    samples.add_count(location, count);
    samples.total = samples.total.saturating_add(count);
}

/// The block probes that ran.
struct Blocks {
    /// Distinct and sorted.
    sites: Vec<Site>,
    /// An index into `sites` for each probe, by address.
    probes: Vec<u32>,
    ranges: FxHashMap<Range, Indexes<usize>>,
}

impl Blocks {
    fn new(builder: &mut Builder, sampled: &Sampled) -> Result<Self, Error> {
        let (program, index) = (builder.program, builder.probes);
        let mut found = Vec::new();
        for (span, _) in coverage(sampled.ranges.iter().map(|(range, _)| (range.span(), 0))) {
            for (tree, probe) in probe_frames::counted(&program, index, span) {
                if probe.kind == Kind::Block {
                    found.push((probe.address, builder.site(tree, probe)?));
                }
            }
        }
        let mut sites: Vec<_> = found.iter().map(|probe| probe.1).collect();
        sites.sort_unstable();
        sites.dedup();
        let before = |address| found.partition_point(|probe| probe.0 < address);
        let inside = |Span { start, end }| before(start)..before(end.max(start));
        Ok(Self {
            probes: found
                .iter()
                .map(|probe| sites.partition_point(|site| *site < probe.1) as u32)
                .collect(),
            ranges: sampled
                .ranges
                .iter()
                .map(|&(range, _)| (range, inside(range.span())))
                .collect(),
            sites,
        })
    }

    /// Sets `hits` to the sorted sites in `ranges`, with their counts. `sums` is left all 0.
    fn count(&self, ranges: &[Counted<Range>], sums: &mut [u64], hits: &mut Vec<(Site, u64)>) {
        let mut touched = Vec::new();
        for range in ranges.iter().filter(|range| range.count > 0) {
            for &site in &self.probes[self.ranges[&range.item].clone()] {
                let sum = &mut sums[site as usize];
                touched.extend((*sum == 0).then_some(site as usize));
                *sum = sum.saturating_add(range.count);
            }
        }
        touched.sort_unstable();
        hits.clear();
        hits.extend(
            touched.iter().map(|&site| (self.sites[site], std::mem::take(&mut sums[site]))),
        );
    }
}

impl Builder<'_> {
    fn site(&mut self, tree: &ProbeTree, probe: &Probe) -> Result<Site, Error> {
        let location = |probe: &Probe| Location::new(probe.index, probe.discriminator);
        let next = self.scopes.len() as u32;
        let scope = *self.scope_ids.entry((tree, probe.node)).or_insert(next);
        if scope == next {
            let frames =
                self.probe_names.frames(tree, probe, &mut self.tree.names).unwrap_or_default();
            self.scopes.push(Scope {
                frames: frames.into(),
                is_cut_off: frames.len() <= tree.inline_context(probe.node).count(),
                is_inlined: probe.node != 0,
                holder: self.program.part_at(probe.address)?.map(|part| part.name),
            });
            let mut locations: Vec<_> = tree
                .probes_of(probe.node)
                .iter()
                .filter(|probe| !probe.dangling)
                .map(location)
                .collect();
            locations.sort_unstable();
            let mut blank = Samples::default();
            locations.into_iter().for_each(|location| blank.add_count(location, 0));
            self.tree.blanks.push(blank);
        }
        Ok(Site { scope, location: location(probe) })
    }

    fn learn_call(&mut self, call: LinkedAddress) -> Result<(), Error> {
        if !self.call_sites.contains_key(&call) {
            let site = self.probes.call_at(call).map(|(tree, probe)| self.site(tree, probe));
            self.call_sites.insert(call, site.transpose()?);
        }
        Ok(())
    }

    /// The frames of `callers` and of the tail calls that then led to `scope`.
    fn up_to(&mut self, (path, call): Callers, scope: u32) -> PathId {
        let (Some(tail_calls), Some(call), Some(holder)) =
            (&mut self.tail_calls, call, self.scopes[scope as usize].holder)
        else {
            return path;
        };
        let jumps =
            self.inferred.entry((call, scope)).or_insert_with(|| tail_calls.between(call, holder));
        jumps
            .clone()
            .into_iter()
            .fold(path, |path, jump| self.push_call(path, self.call_sites[&jump]))
    }

    fn through_call(&mut self, callers: Callers, call: LinkedAddress) -> PathId {
        let site = self.call_sites[&call];
        let path = site.map_or(PathId::EMPTY, |site| self.up_to(callers, site.scope));
        self.push_call(path, site)
    }

    /// The compiler could not find its way past a call without a probe, so contexts restart there.
    fn push_call(&mut self, path: PathId, site: Option<Site>) -> PathId {
        let Some(site) = site else { return PathId::EMPTY };
        let Some((path, own)) = self.push_inliners(path, site.scope) else { return PathId::EMPTY };
        self.frames.child(path, ProbeFrame { index: site.location.offset, ..own }.frame())
    }

    /// `path` and the inliners of `scope`, then the frame of `scope` itself.
    fn push_inliners(&mut self, path: PathId, scope: u32) -> Option<(PathId, ProbeFrame)> {
        let scope = &self.scopes[scope as usize];
        let (own, inliners) = scope.frames.split_last()?;
        let path = if scope.is_cut_off { PathId::EMPTY } else { path };
        Some((self.frames.extend(path, inliners.iter().map(ProbeFrame::frame)), *own))
    }

    /// The node of `scope` under `callers`, with samples.
    fn node(&mut self, callers: Callers, scope: u32) -> Option<NodeId> {
        let path = self.up_to(callers, scope);
        let (path, own) = self.push_inliners(path, scope)?;
        let path = self.shortener.shorten(&mut self.frames, path);
        let node = self.tree.node(&self.frames, &mut self.nodes, path, own.name);
        let samples = self.tree.samples_mut(node);
        samples.checksum = own.checksum;
        if self.scopes[scope as usize].is_inlined {
            samples.attributes |= Attributes::WAS_INLINED;
        }
        Some(node)
    }

    fn add_blocks(&mut self, callers: Callers, hits: &[(Site, u64)]) {
        let scope = hits[0].0.scope;
        let Some(node) = self.node(callers, scope) else { return };
        self.tree.add_blanks(node, scope);
        let samples = self.tree.samples_mut(node);
        hits.iter().for_each(|&(site, count)| add(samples, site.location, count));
        let entries = hits.iter().take_while(|hit| hit.0.location.offset == 1);
        let entries = entries.map(|hit| hit.1).fold(0, u64::saturating_add);
        samples.head = samples.head.saturating_add(entries);

        // An inlined call has no probe of its own, so its callee's entry stands in for it.
        let caller = self.tree.parent(node);
        if let [.., inliner, _] = *self.scopes[scope as usize].frames
            && entries > 0
            && caller != ROOT
        {
            let call = self.tree.call(node);
            let samples = self.tree.samples_mut(caller);
            samples.checksum = inliner.checksum;
            add(samples, call.location, entries);
            samples.add_target(call.location, call.name, entries);
        }
    }
}
