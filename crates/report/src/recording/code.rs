//! The table of the instructions that a recording mentions, in address order.

use std::ops::RangeInclusive;

use rayon::prelude::*;
use runahead_binary::{Binary, Flow, Instruction, LinkedAddress, Span};
use runahead_recording::{FileOffset, Frame, Location, Range, Recording};

use super::places::{Locator, Place, Places, Scope};
use crate::{Binaries, Functions};

/// Stands in for decoding, in stubs and where a module's file is missing.
const USUAL_INSTRUCTION_BYTES: u64 = 4;

pub(crate) struct Entry {
    /// `None` for code that could not be decoded. Such an entry stands for all of a range.
    pub decoded: Option<Instruction>,
    pub place: Place,
}

impl Entry {
    pub fn flow(&self) -> Option<Flow> {
        self.decoded.map(|instruction| instruction.flow)
    }
}

/// Consecutive instructions of one range that come from the same place.
pub(crate) struct Part {
    pub entries: RangeInclusive<usize>,
    pub instructions: u64,
}

pub(crate) struct Code {
    pub locations: Vec<Location>,
    pub entries: Vec<Entry>,
    pub places: Places,
}

/// The return address may be in the next line, inlined call or function.
fn inside_call(frame: Frame) -> Location {
    Location { offset: FileOffset(frame.after_call.offset.0.saturating_sub(1)), ..frame.after_call }
}

impl Code {
    pub fn new(recording: &Recording, binaries: &Binaries, functions: &mut Functions) -> Self {
        let points = (recording.time.iter().map(|(_, location, _)| location))
            .chain(recording.contexts.iter().map(|(_, _, frame)| inside_call(frame)))
            .chain(recording.branches.iter().flat_map(|(_, branch, _)| [branch.from, branch.to]))
            .map(|Location { module, offset }| Range { module, first: offset, last: offset });
        let mut ranges: Vec<_> = recording.ranges.iter().map(|r| r.1).chain(points).collect();
        ranges.par_sort_unstable();
        ranges.dedup();

        // The system's libraries have compressed debug info, which one thread must inflate.
        let by_module: Vec<_> = ranges.chunk_by(|a, b| a.module == b.module).collect();
        let found = by_module.into_par_iter().flat_map_iter(|ranges| {
            let binary = binaries.get(ranges[0].module);
            if let Some(binary) = binary
                && let Ok(info) = binary.debug_info()
            {
                info.prepare(ranges.iter().filter_map(|r| binary.layout().address_of(r.first)));
            }
            decode(ranges, binary)
        });
        let found: Vec<_> = found.collect();
        let mut locator = Locator::new(binaries, functions);
        let entries = found.iter().map(|&(at, decoded)| Entry { decoded, place: locator.at(at) });
        let entries = entries.collect();
        let locations = found.into_iter().map(|(location, _)| location).collect();
        Self { locations, entries, places: locator.places }
    }

    /// The entry that holds a location which the recording mentions.
    pub fn index(&self, location: Location) -> usize {
        self.locations.partition_point(|&start| start <= location).saturating_sub(1)
    }

    pub fn index_of_call(&self, frame: Frame) -> usize {
        self.index(inside_call(frame))
    }

    pub fn scope(&self, index: usize) -> &Scope {
        self.places.scope(self.entries[index].place)
    }

    /// The entry of the next instruction in memory, if it has one.
    pub fn after(&self, index: usize) -> Option<usize> {
        let (own, next) = (self.entries[index].decoded?, self.entries.get(index + 1)?.decoded?);
        let same_module = self.locations[index].module == self.locations[index + 1].module;
        (same_module && own.end() == next.address).then_some(index + 1)
    }

    /// Splits a range wherever `key` of its places changes.
    pub fn parts<K: PartialEq>(
        &self,
        Range { module, first, last }: Range,
        key: impl Fn(Place) -> K,
    ) -> impl Iterator<Item = Part> {
        let mut start = self.index(Location { module, offset: first });
        let mut end = start;
        let estimate = (self.entries[start].decoded.is_none())
            .then(|| 1 + last.0.saturating_sub(first.0) / USUAL_INSTRUCTION_BYTES);
        if estimate.is_none() {
            let last = Location { module, offset: last };
            end += self.locations[start + 1..].iter().take_while(|&&at| at <= last).count();
        }
        let runs = self.entries[start..=end].chunk_by(move |a, b| key(a.place) == key(b.place));
        runs.map(move |run| {
            start += run.len();
            let entries = start - run.len()..=start - 1;
            Part { entries, instructions: estimate.unwrap_or(run.len() as u64) }
        })
    }
}

/// The instructions of one module's sorted `ranges`, each once and in order.
fn decode(ranges: &[Range], binary: Option<&Binary>) -> Vec<(Location, Option<Instruction>)> {
    let (module, mut found) = (ranges[0].module, Vec::new());
    // The first offset that no entry holds yet.
    let mut done = 0;
    for range in ranges {
        let located = binary.and_then(|binary| {
            let address = binary.layout().address_of(range.first)?;
            Some((binary.code(), address, binary.code().containing(address)?))
        });
        let Some((code, address, first)) = located else {
            if range.first.0 >= done {
                found.push((Location { module, offset: range.first }, None));
                done = range.first.0.saturating_add(1);
            }
            continue;
        };
        let bias = address.0.wrapping_sub(range.first.0);
        let start = match done > range.first.0 {
            true => LinkedAddress(done.wrapping_add(bias)),
            false => first.address,
        };
        let length = range.last.0.saturating_sub(range.first.0);
        let end = LinkedAddress(address.0.saturating_add(length).saturating_add(1));
        if start < end {
            for instruction in code.within(Span { start, end }) {
                let offset = FileOffset(instruction.address.0.wrapping_sub(bias));
                found.push((Location { module, offset }, Some(instruction)));
                done = offset.0.saturating_add(instruction.length.into());
            }
        }
    }
    found
}
