//! A function as a line profile sees it: its locations, and the calls that serve as landmarks.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use runahead_binary::Function;
use runahead_profile::{Location, Name, Names, Samples};
use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::source::{Locator, Place, is_in_function};
use crate::{Error, Program};

#[derive(Debug, Default)]
pub(super) struct Outline {
    /// A build has no counts, so there they are 0.
    counts: BTreeMap<Location, f64>,
    calls: BTreeSet<(Location, Name)>,
}

impl Outline {
    pub fn of_records(records: &[&Samples], probes: bool) -> Self {
        let mut outline = Self::default();
        for samples in records {
            for line in
                samples.lines().iter().filter(|line| probes || is_in_function(line.location))
            {
                *outline.counts.entry(line.location).or_default() += line.count as f64;
            }
            outline.calls.extend(samples.targets().iter().map(|call| (call.location, call.name)));
            outline.calls.extend(samples.inlinees().iter().map(|call| (call.location, call.name)));
        }
        outline.calls.retain(|call| is_in_function(call.0));
        outline
    }

    pub fn total(&self) -> f64 {
        self.counts.values().sum()
    }

    /// The counts that `new` has in place, and those that it has moved along with the nearest call.
    pub fn fit(&self, new: &Self) -> [f64; 2] {
        let shifts = self.shifts(new);
        let mut sums = [0.0; 2];
        for (location, count) in &self.counts {
            let after = shifts.partition_point(|(offset, _)| *offset <= location.offset);
            let around = shifts[after - 1..].iter().take(2);
            let shift = around
                .min_by_key(|(offset, _)| offset.abs_diff(location.offset))
                .map_or(0, |near| near.1);
            let there =
                Location { offset: location.offset.wrapping_add_signed(shift), ..*location };
            if new.counts.contains_key(&there) {
                sums[usize::from(shift != 0)] += count;
            }
        }
        sums
    }

    /// The old line of each call that both have, and how far it has moved. The first is the header.
    fn shifts(&self, new: &Self) -> Vec<(u32, i32)> {
        let mut shifts = vec![(0, 0)];
        let unmoved = self.calls.intersection(&new.calls).count();
        // A profile lacks the calls that never ran, and their namesakes would confuse the match.
        if unmoved == self.calls.len() {
            return shifts;
        }
        let [(old_sites, old_names), (new_sites, new_names)]: [(Vec<Location>, Vec<Name>); 2] =
            [self, new].map(|outline| outline.calls.iter().copied().unzip());
        let mut pairs = Vec::new();
        for edit in capture_diff_slices(Algorithm::Myers, &old_names, &new_names) {
            if let DiffOp::Equal { old_index, new_index, len } = edit {
                pairs.extend((old_index..).zip(new_index..).take(len));
            }
        }
        if pairs.len() > unmoved {
            let offsets =
                pairs.into_iter().map(|(old, new)| (old_sites[old].offset, new_sites[new].offset));
            shifts.extend(offsets.map(|(old, new)| (old, new as i32 - old as i32)));
        }
        shifts
    }
}

/// Outlines the functions that `names` has, from all of their copies. Returns the names of all.
pub(super) fn of_program<'a>(
    program: &Program<'a>,
    names: &Names,
    outlines: &mut FxHashMap<Name, Outline>,
) -> Result<Vec<&'a [u8]>, Error> {
    let functions: Vec<_> = program.debug_info.functions()?.collect();
    let surveys = functions.into_par_iter().map(|function| survey(program, names, function));
    let mut all = Vec::new();
    for Survey { scopes, marks } in surveys.collect::<Result<Vec<_>, _>>()? {
        all.extend(scopes);
        for (name, location, callee) in marks {
            let outline = outlines.entry(name).or_default();
            outline.counts.insert(location, 0.0);
            outline.calls.extend(callee.map(|callee| (location, callee)));
        }
    }
    Ok(all)
}

struct Survey<'a> {
    scopes: FxHashSet<&'a [u8]>,
    /// A function, a location in it, and what is called there.
    marks: FxHashSet<(Name, Location, Option<Name>)>,
}

fn survey<'a>(
    program: &Program<'a>,
    names: &Names,
    function: &'a Function<'a>,
) -> Result<Survey<'a>, Error> {
    let scopes = program.debug_info.source_map(function)?.scopes();
    let known: Vec<_> = scopes.iter().map(|scope| names.find(scope.name)).collect();
    let mut marks = FxHashSet::default();
    let mut mark = |place: Place, callee| {
        marks.extend(
            known[place.position.scope as usize]
                .map(|name| (name, program.location(&place), callee)),
        );
    };
    for (scope, callee) in scopes.iter().zip(&known) {
        scope.caller.into_iter().for_each(|position| mark(Place { scopes, position }, *callee));
    }
    let spans = function.spans.iter().filter(|_| known.iter().any(Option::is_some));
    let mut locator = Locator::new(program);
    for instruction in spans.flat_map(|span| program.code().within(*span)) {
        // Identical functions may have been folded into one, which is then described as another.
        let place =
            locator.place(instruction.address)?.filter(|place| std::ptr::eq(place.scopes, scopes));
        let target = program.code().target(instruction);
        let callee = target.map(|target| program.callee(target)).transpose()?.flatten();
        place
            .into_iter()
            .for_each(|place| mark(place, callee.and_then(|callee| names.find(callee))));
    }
    Ok(Survey { scopes: scopes.iter().map(|scope| scope.name).collect(), marks })
}
