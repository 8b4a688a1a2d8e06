//! Counts from a recording.

use std::hash::Hash;

use runahead_binary::{Binary, Identity};
use runahead_recording::{ContextId, Counter, Location, ModuleId, Recording};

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
        let module = find_module(recording, binary)?;
        let address = |location: Location| {
            (location.module == module).then(|| binary.layout().address_of(location.offset))?
        };
        let (contexts, paths) = match contexts && recording.contexts.iter().next().is_some() {
            true => calls(recording, binary, module),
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
        let (ranges, branches) = rayon::join(|| counted(ranges), || counted(branches));
        if ranges.is_empty() {
            return Err(Error::NotRun(Elsewhere::of(recording)));
        }
        let traced = recording.statistics.get(Counter::BURSTS).is_some_and(|bursts| bursts > 0);
        let weight = weight(recording);
        let mut counts = Self { contexts, ranges, branches, alignment: None, weight, traced };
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

fn find_module(recording: &Recording, binary: &Binary) -> Result<ModuleId, Error> {
    if recording.ranges.is_empty() {
        return Err(Error::EmptyRecording);
    }
    let identity = binary.identity();
    if let Some(module) = recording.modules.find(&identity) {
        return Ok(module);
    }
    // A link is recorded under the name of its target.
    let resolved = binary.path().canonicalize().unwrap_or_default();
    let names = [binary.path().file_name(), resolved.file_name()];
    let mut namesakes =
        recording.modules.iter().filter(|(_, module)| names.contains(&module.path.file_name()));
    match namesakes.next() {
        Some((id, module)) if module.identity == Identity::Unknown => Ok(id),
        Some((_, module)) => Err(Error::OtherBuild { recorded: module.clone(), given: identity }),
        None => Err(Error::NotRun(Elsewhere::of(recording))),
    }
}

/// The calls of each of the recording's contexts, back to the last caller in another file.
fn calls(recording: &Recording, binary: &Binary, module: ModuleId) -> (Contexts, Vec<PathId>) {
    let mut calls = Paths::default();
    let mut paths = vec![PathId::EMPTY; recording.contexts.id_limit()];
    for (context, parent, frame) in recording.contexts.iter() {
        if frame.after_call.module != module {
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
