//! What a function's instructions say about its source lines.

use std::collections::{BTreeMap, BTreeSet};

use runahead_binary::Flow;

use super::{branch_note, loop_note};
use crate::FunctionId;
use crate::listing::{Counts, Line, Note};
use crate::recording::code::Code;
use crate::recording::flow::{Step, Trips};
use crate::recording::places::{Place, ScopeId};
use crate::weights::add;

/// How many instructions without a line may lie between a branch and the line that it leads to.
const LOOK_AHEAD: usize = 6;
/// The most branches and inlined functions that are noted on one line.
const MAX_NOTES: usize = 3;

/// Where a branch leads, seen from its function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Line(u32),
    /// It leaves the function or the file.
    Out,
    /// Code without a line.
    Unknown,
}

/// How often the instructions of a line ran, in one copy of its function.
#[derive(Default)]
struct Runs {
    busiest_own: Option<u64>,
    first_inlined: Option<u64>,
    busiest_inlined: u64,
    has_inlined_loop: bool,
}

impl Runs {
    fn of_line(&self) -> u64 {
        // The first may have been moved out of the caller's loop, so it is the last resort.
        let of_call = self.first_inlined.filter(|_| self.has_inlined_loop);
        self.busiest_own.or(of_call).unwrap_or(self.busiest_inlined)
    }
}

#[derive(Default)]
struct Tally {
    counts: Counts,
    runs: BTreeMap<ScopeId, Runs>,
    /// Branches with the same ways are one, which the compiler copied.
    branches: BTreeMap<Vec<Way>, Vec<u64>>,
    trips: Option<Trips>,
    direct: BTreeSet<FunctionId>,
    indirect: BTreeMap<FunctionId, u64>,
    inlined: BTreeSet<FunctionId>,
}

pub(super) fn count(
    code: &Code,
    function: FunctionId,
    steps: &[(usize, &Step)],
) -> BTreeMap<Line, Counts> {
    let places = &code.places;
    let mut tallies = BTreeMap::<Line, Tally>::new();
    for &(index, step) in steps {
        for &(owner, trips) in &step.loops {
            let own = places.outwards(owner).find(|&at| places.scope(at).function == function);
            let Some(Place { scope, line: Some(line) }) = own else { continue };
            let tally = tallies.entry(line).or_default();
            if scope == owner.scope {
                // Of the versions of a loop, such as vector and remainder, the busiest speaks.
                let best = tally.trips.get_or_insert(trips);
                *best = std::cmp::max_by_key(*best, trips, |trips| trips.iterations);
            } else {
                tally.runs.entry(scope).or_default().has_inlined_loop = true;
            }
        }
        let mut inner = None;
        let own = places.outwards(code.entries[index].place).find(|&place| {
            let found = places.scope(place).function;
            inner = if found == function { inner } else { Some(found) };
            found == function
        });
        let Some(place @ Place { scope, line: Some(line) }) = own else { continue };
        let tally = tallies.entry(line).or_default();
        tally.counts.total += step.total;
        let runs = tally.runs.entry(scope).or_default();
        if let Some(inner) = inner {
            runs.first_inlined.get_or_insert(step.runs);
            runs.busiest_inlined = runs.busiest_inlined.max(step.runs);
            tally.inlined.insert(inner);
            continue;
        }
        runs.busiest_own = runs.busiest_own.max(Some(step.runs));
        tally.counts.own += step.own;
        if line.number != 0 {
            tally.add_transfers(code, index, step, place);
        }
    }
    tallies.into_iter().map(|(line, tally)| (line, tally.finish(line))).collect()
}

/// Where control is, in the copy of the function that holds `from`, once it reaches an entry.
fn way_to(code: &Code, from: Place, entry: usize) -> Way {
    let ahead = std::iter::successors(Some(entry), |&index| {
        code.after(index).filter(|_| code.entries[index].flow() == Some(Flow::Next))
    });
    for index in ahead.take(LOOK_AHEAD) {
        let mut frames = code.places.outwards(code.entries[index].place);
        let Some(place) = frames.find(|place| place.scope == from.scope) else { return Way::Out };
        match place.line.zip(from.line) {
            Some((Line { number: 0, .. }, _)) | None => {}
            Some((to, from)) if to.file == from.file => return Way::Line(to.number),
            Some(_) => return Way::Out,
        }
    }
    Way::Unknown
}

impl Tally {
    fn add_transfers(&mut self, code: &Code, index: usize, step: &Step, place: Place) {
        let flow = code.entries[index].flow();
        for (&callee, &count) in &step.callees {
            match flow {
                // Rust calls most functions through a table, each from a site of its own.
                Some(Flow::IndirectCall | Flow::IndirectJump) if step.callees.len() > 1 => {
                    add(self.indirect.entry(callee).or_default(), count);
                }
                _ => drop(self.direct.insert(callee)),
            }
        }
        let jumps = step.jumps.iter().map(|(&to, &n)| (way_to(code, place, to as usize), n));
        let mut ways: Vec<_> = jumps.collect();
        match flow {
            Some(Flow::ConditionalJump) => {
                ways.extend(step.callees.values().map(|&count| (Way::Out, count)));
                let next = code.after(index).filter(|_| step.went_on > 0);
                ways.extend(next.map(|next| (way_to(code, place, next), step.went_on)));
                ways.sort_unstable();
            }
            Some(Flow::IndirectJump) => {
                let mut by_way = BTreeMap::new();
                ways.iter().for_each(|&(way, count)| add(by_way.entry(way).or_default(), count));
                ways = by_way.into_iter().collect();
            }
            _ => return,
        }
        let key = ways.iter().map(|way| way.0).collect();
        let counts = self.branches.entry(key).or_insert_with(|| vec![0; ways.len()]);
        counts.iter_mut().zip(ways).for_each(|(sum, way)| add(sum, way.1));
    }

    fn finish(self, line: Line) -> Counts {
        let Self { mut counts, runs, branches, trips, direct, indirect, inlined } = self;
        let runs = runs.values().map(Runs::of_line);
        counts.runs = if line.number == 0 { 0 } else { runs.fold(0, u64::saturating_add) };

        let mut branches: Vec<_> = branches.into_iter().collect();
        // A branch that goes one way says little beside one that goes two, or if it stays put.
        let has_choice = branches.iter().any(|(ways, _)| ways.len() > 1);
        let is_idle =
            |way: &Way| has_choice || [Way::Line(line.number), Way::Unknown].contains(way);
        branches.retain(|(ways, _)| ways.len() > 1 || !ways.iter().all(is_idle));
        branches.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.iter().copied().max()));
        let words = |way| match way {
            Way::Line(number) if number == line.number => "stays".to_owned(),
            Way::Line(number) => format!("to line {number}"),
            Way::Out => "leaves".to_owned(),
            Way::Unknown => "elsewhere".to_owned(),
        };
        let branches = (branches.into_iter().take(MAX_NOTES))
            .filter_map(|(ways, counts)| branch_note(ways.into_iter().map(words).zip(counts)));
        counts.notes = (trips.map(loop_note).into_iter())
            .chain(branches)
            .chain(direct.into_iter().flat_map(|callee| Note::calls([(callee, 1)])))
            .chain(Note::calls(indirect))
            .chain(inlined.into_iter().take(MAX_NOTES).map(Note::inlined))
            .collect();
        counts
    }
}
