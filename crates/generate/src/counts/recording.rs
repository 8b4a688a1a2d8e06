//! Counts from a recording.

use std::hash::Hash;

use runahead_binary::{Binary, Likeness};
use runahead_recording::{ContextId, Counter, Location, ModuleId, Recording};

use super::branch_stacks::reach;
use super::{Branch, Contexts, Counted, Counts, EXTERNAL, Range, sum};
use crate::Error;
use crate::error::Elsewhere;
use crate::paths::{PathId, Paths};

impl Counts {
    /// The part of `recording` that ran in `binary`. With `contexts`, callers are kept as far out
    /// as they lie in the binary.
    pub fn from_recording(
        recording: &Recording,
        binary: &Binary,
        contexts: bool,
    ) -> Result<Self, Error> {
        let modules = find_modules(recording, binary)?;
        let address = |location: Location| {
            modules
                .contains(&location.module)
                .then(|| binary.layout().address_of(location.offset))?
        };
        let statistics = &recording.statistics;
        let from_perf = statistics.get(Counter::PERF_SAMPLES).is_some();
        if recording.ranges.is_empty() {
            let samples =
                recording.time.iter().filter_map(|(_, place, time)| Some((address(place)?, time)));
            let mut counts = Self::from_samples(binary, sum(samples));
            let time: f64 = recording.time.iter().map(|entry| entry.2 as f64).sum();
            counts.weight *=
                time / statistics.get(Counter::PERF_SAMPLES).unwrap_or(1).max(1) as f64;
            return if counts.ranges.is_empty() {
                Err(Error::NotRun(Elsewhere::of(recording)))
            } else {
                Ok(counts)
            };
        }
        let has_callers = |context| recording.contexts.split(context).is_some();
        let (contexts, paths) =
            match contexts && recording.ranges.iter().any(|entry| has_callers(entry.0)) {
                true => calls(recording, binary, &modules),
                false => (Contexts::None, Vec::new()),
            };
        let path = |context: ContextId| paths.get(context.0 as usize).copied().unwrap_or_default();

        let ranges = recording.ranges.iter().filter_map(|(context, range, count)| {
            let at = |offset| address(Location { module: range.module, offset });
            Some(((path(context), Range { first: at(range.first)?, last: at(range.last)? }), count))
        });
        let branches = recording.branches.iter().filter_map(|(context, branch, count)| {
            let to = address(branch.to)?;
            let key = match address(branch.from) {
                Some(from) => (path(context), Branch { from, to }),
                None => (PathId::EMPTY, Branch { from: EXTERNAL, to }),
            };
            Some((key, count))
        });
        let (mut ranges, branches) = rayon::join(|| counted(ranges), || counted(branches));
        if from_perf {
            // Hardware loses records, at an interrupt for instance.
            ranges.retain(|range| range.item.last <= reach(binary.code(), range.item.first));
        }
        if ranges.is_empty() {
            return Err(Error::NotRun(Elsewhere::of(recording)));
        }
        let traced = recording.statistics.get(Counter::BURSTS).is_some_and(|bursts| bursts > 0);
        let weight = weight(recording);
        let mut counts = Self { contexts, ranges, branches, weight, traced, ..Self::default() };
        counts.consolidate();
        Ok(counts)
    }
}

fn counted<T: Eq + Hash>(entries: impl Iterator<Item = ((PathId, T), u64)>) -> Vec<Counted<T>> {
    sum(entries)
        .into_iter()
        .map(|((context, item), count)| Counted { context, item, count })
        .collect()
}

/// Bursts are weighted by the time that they stand for, but statistics are not.
fn weight(recording: &Recording) -> f64 {
    match recording.statistics.get(Counter::TAKEN_BRANCHES).unwrap_or(0) {
        0 => 1.0,
        seen => {
            recording.branches.iter().map(|entry| entry.2 as f64).sum::<f64>().max(1.0)
                / seen as f64
        }
    }
}

/// There are several if the binary was recorded both with and without its identity.
fn find_modules(recording: &Recording, binary: &Binary) -> Result<Vec<ModuleId>, Error> {
    if recording.ranges.is_empty() && recording.statistics.get(Counter::PERF_SAMPLES).is_none() {
        return Err(Error::EmptyRecording);
    }
    let all: Vec<_> =
        recording.modules.iter().map(|(id, module)| (id, binary.likeness(module))).collect();
    let best = all.iter().map(|entry| entry.1).max().filter(|&best| best >= Likeness::Name);
    let modules = recording.modules.iter().map(|entry| entry.1);
    let best = best.ok_or_else(|| Error::absent(binary, modules, Elsewhere::of(recording)))?;
    Ok(all.into_iter().filter(|entry| entry.1 == best).map(|entry| entry.0).collect())
}

/// The calls of each of the recording's contexts, back to the last caller in another file.
fn calls(recording: &Recording, binary: &Binary, modules: &[ModuleId]) -> (Contexts, Vec<PathId>) {
    let mut calls = Paths::default();
    let mut paths = vec![PathId::EMPTY; recording.contexts.id_limit()];
    for (context, parent, frame) in recording.contexts.iter() {
        if !modules.contains(&frame.after_call.module) {
            continue;
        }
        let parent = paths[parent.0 as usize];
        let after_call = binary.layout().address_of(frame.after_call.offset);
        paths[context.0 as usize] = match after_call.and_then(|after| binary.code().before(after)) {
            Some(call) => calls.child(parent, call.address),
            // The linker's stub, through which a library calls itself.
            None if frame.tail_call => parent,
            None => PathId::EMPTY,
        };
    }
    (Contexts::Calls(calls), paths)
}
