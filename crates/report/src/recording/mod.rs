//! A recording's way into a report.
//!
//! [`code`] lists the instructions that the recording mentions, and [`places`] names them. Counts
//! go into the call tree, and are also kept by function, from which [`flow`] and [`loops`] work out
//! what [`annotate`] shows.

mod annotate;
pub(crate) mod code;
mod flow;
mod loops;
pub(crate) mod places;

use std::hash::Hash;

use rayon::prelude::*;
use runahead_binary::Flow;
use runahead_recording::{ContextId, Counts, Recording};
use rustc_hash::FxHashMap;

use crate::functions::printable;
use crate::quality::Quality;
use crate::report::{Calls, Input};
use crate::tree::outermost;
use crate::weights::add;
use crate::{Binaries, CallTree, FunctionId, Measure, NodeId, Report, Weights};
use annotate::Annotator;
use code::Code;
use flow::{Event, Happened};

/// The longest of the linker's stubs, in bytes.
const STUB_BYTES: u64 = 16;

impl<'a> Report<'a> {
    /// Adds a recording, which the report will call `title`.
    pub fn add_recording<'s: 'a>(
        &mut self,
        title: &str,
        recording: &Recording,
        binaries: &'a Binaries<'s>,
    ) {
        let code = Code::new(recording, binaries, &mut self.functions);
        let mut intake = Intake {
            code: &code,
            tree: &mut self.tree,
            side: self.inputs.len(),
            stacks: vec![CallTree::ROOT, CallTree::TRUNCATED],
            weights: vec![Weights::default(); recording.contexts.id_limit()],
            events: Vec::new(),
            frames: Vec::new(),
        };
        intake.add_contexts(recording);
        intake.add_weights(recording);
        intake.add_callees(recording);
        let is_stub = |index| &*self.functions[code.scope(index).host].name == places::STUB_NAME;
        let calls = intake.add_branches(recording, is_stub);
        let mut events = intake.events;
        events.par_sort_unstable_by_key(|event| (event.host, event.node));
        self.inputs.push(Input {
            title: printable(title),
            count_name: "Instructions",
            calls,
            quality: Some(Quality::of(recording)),
            lack: binaries.lack(),
            annotator: Box::new(Annotator::new(code, events, binaries)),
        });
    }
}

/// In address order, each search of the instructions finds the last one's path still cached.
fn in_order<T: Copy + Ord + Hash + Send>(counts: &Counts<T>) -> Vec<(T, ContextId, u64)> {
    let mut all: Vec<_> = counts.iter().map(|(context, item, n)| (item, context, n)).collect();
    all.par_sort_unstable();
    all
}

struct Intake<'a> {
    code: &'a Code,
    tree: &'a mut CallTree,
    side: usize,
    /// The node of each context's innermost caller.
    stacks: Vec<NodeId>,
    /// The weights of the code that ran in each context.
    weights: Vec<Weights>,
    events: Vec<Event>,
    /// Kept for its allocation.
    frames: Vec<FunctionId>,
}

impl Intake<'_> {
    /// The node of the function whose machine code holds an entry.
    fn host_node(&mut self, context: ContextId, index: usize) -> NodeId {
        self.tree.child(self.stacks[context.0 as usize], self.code.scope(index).host, false)
    }

    /// The node of an entry's innermost function.
    fn inner_node(&mut self, host_node: NodeId, index: usize) -> NodeId {
        let places = &self.code.places;
        let scopes = places.outwards(self.code.entries[index].place).map(|at| places.scope(at));
        self.frames.extend(scopes.filter_map(|scope| scope.caller.and(Some(scope.function))));
        let inlined = self.frames.drain(..).rev();
        inlined.fold(host_node, |node, function| self.tree.child(node, function, true))
    }

    /// Notes what happened at an entry, and returns its host's node.
    fn event(&mut self, context: ContextId, index: usize, happened: Happened) -> NodeId {
        let (host, node) = (self.code.scope(index).host, self.host_node(context, index));
        self.events.push(Event { host, node, index: index as u32, happened });
        node
    }

    fn weigh(&mut self, context: ContextId, index: usize, happened: Happened, weights: Weights) {
        let host_node = self.event(context, index, happened);
        let node = self.inner_node(host_node, index);
        self.tree.add(node, self.side, weights);
        self.weights[context.0 as usize] += weights;
    }

    fn add_contexts(&mut self, recording: &Recording) {
        for (_, parent, frame) in recording.contexts.iter() {
            let index = self.code.index_of_call(frame);
            let host_node = self.host_node(parent, index);
            let node = self.inner_node(host_node, index);
            self.stacks.push(node);
        }
    }

    fn add_weights(&mut self, recording: &Recording) {
        let code = self.code;
        for (context, location, time) in recording.time.iter() {
            let weights = Weights::of(Measure::Time, time);
            self.weigh(context, code.index(location), Happened::Stopped(time), weights);
        }
        for (range, context, count) in in_order(&recording.ranges) {
            let mut parts = code.parts(range, |place| place.scope).peekable();
            while let Some(part) = parts.next() {
                let (first, last) = part.entries.into_inner();
                let ran =
                    Happened::Ran { last: last as u32, count, went_on: parts.peek().is_some() };
                let weights = Weights::of(Measure::Count, count.saturating_mul(part.instructions));
                self.weigh(context, first, ran, weights);
            }
        }
    }

    /// Charges each call instruction with all that ran under it.
    fn add_callees(&mut self, recording: &Recording) {
        let contexts: Vec<_> = recording.contexts.iter().collect();
        let sites = (contexts.iter())
            .map(|&(_, parent, frame)| Some((parent.0 as usize, self.code.index_of_call(frame))));
        let sites: Vec<_> = [None, None].into_iter().chain(sites).collect();
        let is_outermost = outermost(&sites);
        for (context, parent, _) in contexts.into_iter().rev() {
            let (context, weights) = (context.0 as usize, self.weights[context.0 as usize]);
            self.weights[parent.0 as usize] += weights;
            if let Some((_, index)) = sites[context].filter(|_| is_outermost[context]) {
                self.event(parent, index, Happened::Called(weights));
            }
        }
    }

    fn add_branches(&mut self, recording: &Recording, is_stub: impl Fn(usize) -> bool) -> Calls {
        let code = self.code;
        let branches: Vec<_> = (in_order(&recording.branches).into_iter())
            .map(|(b, context, count)| (context, code.index(b.from), code.index(b.to), count))
            .collect();
        // A stub's first call goes to the dynamic linker, so the most frequent target is taken.
        let mut exits = FxHashMap::<_, (u64, usize)>::default();
        for &(_, from, to, count) in branches.iter().filter(|branch| is_stub(branch.1)) {
            let best = exits.entry(from).or_default();
            *best = (count, to).max(*best);
        }
        let past_stub = |stub: usize| {
            let start = code.locations[stub];
            let near = code.locations[stub..].iter().take_while(|at| {
                at.module == start.module && at.offset.0 - start.offset.0 < STUB_BYTES
            });
            (stub..stub + near.count()).find_map(|index| exits.get(&index)).map(|exit| exit.1)
        };

        let mut calls = Calls::default();
        for (context, from, to, count) in branches {
            let flow = code.entries[from].flow();
            let (caller, callee) = (code.scope(from), code.scope(to).host);
            let is_call = match flow {
                Some(Flow::Return) => continue,
                Some(flow) => flow.is_call() || callee != caller.host,
                None => is_stub(from) && !is_stub(to),
            };
            let happened = if is_call {
                add(calls.entry((caller.function, callee)).or_default(), count);
                let target = is_stub(to).then(|| past_stub(to)).flatten().unwrap_or(to);
                Happened::Entered { callee: code.scope(target).host, count }
            } else if callee == caller.host {
                Happened::Jumped { to: to as u32, count }
            } else {
                continue;
            };
            self.event(context, from, happened);
        }
        calls
    }
}
