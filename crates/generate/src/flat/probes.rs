//! The copies of a probe add up. A total is the sum of the probes below it.

use rayon::prelude::*;
use runahead_binary::Span;
use runahead_binary::probes::{Probe, Probes, Tree};
use runahead_profile::{Location, Profile, Samples};

use crate::Program;
use crate::probe_frames::{self, ProbeFrame, ProbeNames};
use crate::sampled::Sampled;

pub(super) fn profile(
    program: &Program,
    probes: &Probes,
    mut names: ProbeNames,
    runs: &[(Span, u64)],
    sampled: &Sampled,
) -> Profile {
    let hits = runs.par_iter().flat_map_iter(|&(span, count)| {
        probe_frames::counted(program, probes, span).map(move |(tree, probe)| (tree, probe, count))
    });
    let mut hits: Vec<_> = hits.collect();
    let node = |hit: &(&Tree, &Probe, u64)| (std::ptr::from_ref(hit.0).addr(), hit.1.node);
    hits.par_sort_unstable_by_key(|hit| (node(hit), hit.1.index));

    let mut profile = Profile::default();
    for hits in hits.chunk_by(|a, b| node(a) == node(b)) {
        let Some(frames) = names.frames(hits[0].0, hits[0].1, &mut profile.names) else { continue };
        let total = hits.iter().map(|hit| hit.2).fold(0, u64::saturating_add);
        let samples = enter(&mut profile, frames, total);
        for &(_, probe, count) in hits {
            samples.add_count(Location::new(probe.index, probe.discriminator), count);
            if probe.is_entry() {
                samples.head = samples.head.saturating_add(count);
            }
        }
    }
    for (call, callee, count) in sampled.calls() {
        if let Some((tree, probe)) = probes.call_at(call.from)
            && let Some(frames) = names.frames(tree, probe, &mut profile.names)
        {
            let callee = profile.names.intern(callee);
            enter(&mut profile, frames, 0).add_target(Location::new(probe.index, 0), callee, count);
        }
    }
    profile
}

/// The record of the innermost of `frames`. Each one on the way gains `total`.
fn enter<'p>(profile: &'p mut Profile, frames: &[ProbeFrame], total: u64) -> &'p mut Samples {
    let mut samples = profile.function_mut(frames[0].name);
    for (at, frame) in frames.iter().enumerate() {
        samples.total = samples.total.saturating_add(total);
        samples.checksum = frame.checksum;
        if let Some(callee) = frames.get(at + 1) {
            samples = samples.inlinee_mut(frame.frame().location, callee.name);
        }
    }
    samples
}
