//! How control flowed through one function's machine code, in one calling context or in all.

use std::collections::BTreeMap;

use runahead_binary::Flow;

use super::code::Code;
use super::loops::{self, Edge};
use super::places::Place;
use crate::weights::add;
use crate::{FunctionId, Measure, NodeId, Weights};

/// A count of a recording, at an entry of [`Code`].
pub(super) struct Event {
    /// The function whose machine code holds the entry.
    pub host: FunctionId,
    /// That function's stack.
    pub node: NodeId,
    pub index: u32,
    pub happened: Happened,
}

pub(super) enum Happened {
    /// The entries up to `last` ran, and after it the next one if `went_on`.
    Ran { last: u32, count: u64, went_on: bool },
    /// A thread was found here, and stands for this much time.
    Stopped(u64),
    /// It jumped within its function.
    Jumped { to: u32, count: u64 },
    /// It called a function, or left for one by a jump.
    Entered { callee: FunctionId, count: u64 },
    /// This much ran under its calls.
    Called(Weights),
}

/// What one instruction did.
#[derive(Default)]
pub(super) struct Step {
    pub runs: u64,
    /// How often the next instruction in memory followed it directly.
    pub went_on: u64,
    pub own: Weights,
    pub total: Weights,
    /// By entry.
    pub jumps: BTreeMap<u32, u64>,
    pub callees: BTreeMap<FunctionId, u64>,
    /// The loops that it closes: the place that they belong to, their iterations and entries.
    pub loops: Vec<(Place, Trips)>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Trips {
    pub iterations: u64,
    pub entries: u64,
}

impl Step {
    /// How often it branched away.
    pub fn taken(&self) -> u64 {
        self.jumps.values().chain(self.callees.values()).fold(0, |a, &b| a.saturating_add(b))
    }
}

/// The instructions that anything happened at, by entry.
pub(super) struct Steps {
    indexes: Vec<u32>,
    steps: Vec<Step>,
}

impl Steps {
    /// `events` are all of one host.
    pub fn new(code: &Code, events: &[Event]) -> Self {
        let last_of = |event: &Event| match event.happened {
            Happened::Ran { last, .. } => last,
            _ => event.index,
        };
        let mut indexes: Vec<_> = events.iter().flat_map(|e| e.index..=last_of(e)).collect();
        indexes.sort_unstable();
        indexes.dedup();
        let mut steps: Vec<_> = indexes.iter().map(|_| Step::default()).collect();
        for event in events {
            let first = indexes.partition_point(|&index| index < event.index);
            let step = &mut steps[first];
            match event.happened {
                Happened::Ran { last, count, went_on } => {
                    for (step, index) in steps[first..].iter_mut().zip(event.index..=last) {
                        add(&mut step.runs, count);
                        add(&mut step.went_on, if index < last || went_on { count } else { 0 });
                    }
                }
                Happened::Stopped(time) => add(&mut step.own[Measure::Time], time),
                Happened::Jumped { to, count } => add(step.jumps.entry(to).or_default(), count),
                Happened::Entered { callee, count } => {
                    add(step.callees.entry(callee).or_default(), count);
                }
                Happened::Called(weights) => step.total += weights,
            }
        }
        for step in &mut steps {
            step.own[Measure::Count] = step.runs;
            step.total += step.own;
        }
        let mut steps = Self { indexes, steps };
        steps.find_loops(code);
        steps
    }

    fn position(&self, index: u32) -> Option<usize> {
        self.indexes.binary_search(&index).ok()
    }

    pub fn get(&self, index: u32) -> Option<&Step> {
        Some(&self.steps[self.position(index)?])
    }

    fn edges(&self, code: &Code) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (from, (step, &index)) in self.steps.iter().zip(&self.indexes).enumerate() {
            let next = code.after(index as usize).and_then(|next| self.position(next as u32));
            if let Some(to) = next {
                // Returns are not kept, so a call is taken to come back as often as it can have.
                let count = match code.entries[index as usize].flow().is_some_and(Flow::is_call) {
                    true => step.runs.min(self.steps[to].runs),
                    false => step.went_on,
                };
                edges.push(Edge { from, to, count });
            }
            let jumps = step.jumps.iter().filter_map(|(&to, &n)| Some((self.position(to)?, n)));
            edges.extend(jumps.map(|(to, count)| Edge { from, to, count }));
        }
        edges.retain(|edge| edge.count > 0);
        edges
    }

    fn find_loops(&mut self, code: &Code) {
        let edges = self.edges(code);
        if edges.iter().all(|edge| edge.from < edge.to) {
            return;
        }
        for found in loops::find(edges) {
            let place = |position: usize| code.entries[self.indexes[position] as usize].place;
            // The loop belongs to the innermost function that holds all of it.
            let mut owners: Vec<_> = code.places.outwards(place(found.latch)).collect();
            for &member in &found.members {
                let shared = (code.places.outwards(place(member)))
                    .find_map(|at| owners.iter().position(|owner| owner.scope == at.scope));
                owners.drain(..shared.unwrap_or(0));
            }
            // If the jump back has no line, the loop's first line stands in.
            let has_line = |at: &Place| at.line.is_some_and(|line| line.number != 0);
            let own = found.members.iter().flat_map(|&member| code.places.outwards(place(member)));
            let own = own.filter(|at| at.scope == owners[0].scope).filter(has_line);
            let owner = Some(owners[0]).filter(has_line).or_else(|| own.min_by_key(|at| at.line));
            self.steps[found.latch].loops.push((owner.unwrap_or(owners[0]), found.trips));
        }
    }
}
