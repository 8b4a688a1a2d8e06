//! Counts from hardware branch records.
//!
//! A sample lists the last few taken branches, newest first. The code between two neighbours ran
//! straight through. If the sample has a call stack too, undoing each call and return gives the
//! callers of every range.

use runahead_binary::{Code, Flow, LinkedAddress, Span};
use rustc_hash::FxHashMap;

use super::{Alignment, Branch, Contexts, Counted, Counts, EXTERNAL, Range};
use crate::paths::{PathId, Paths};
use crate::{Error, Program};

/// What undoing a branch does to the callers.
#[derive(Debug, Clone, Copy)]
enum Undo {
    Nothing,
    Call,
    /// The call that is being returned from becomes a caller again.
    Return(LinkedAddress),
}

/// A distinct branch. An end that is not one of the binary's instructions is [`EXTERNAL`].
#[derive(Debug, Clone, Copy)]
struct Edge {
    branch: Branch,
    undo: Undo,
    /// The last address that can be reached from the target without a taken branch.
    reach: LinkedAddress,
}

/// What is known of an address that samples name.
#[derive(Debug, Clone, Copy)]
struct Place {
    /// `None` unless an instruction starts here.
    flow: Option<Flow>,
    call_before: Option<LinkedAddress>,
}

/// The last address that can be reached from `start` without a taken branch.
pub(super) fn reach(code: &Code, start: LinkedAddress) -> LinkedAddress {
    let onwards = Span { start, end: LinkedAddress(u64::MAX) };
    let barrier = code.within(onwards).find(|instruction| {
        instruction.flow.is_call() || matches!(instruction.flow, Flow::Jump | Flow::Return)
    });
    barrier.map_or(onwards.end, |instruction| instruction.address)
}

/// Stands for "no range" beside an index into the edges.
const NO_EDGE: u32 = u32::MAX;

/// Adds up samples of branch records. Memory follows the distinct branches and contexts.
#[derive(Clone)]
pub struct BranchStacks<'a> {
    program: Program<'a>,
    keep_contexts: bool,
    has_stacks: Option<bool>,
    places: FxHashMap<LinkedAddress, Place>,
    unfinished_frames: FxHashMap<LinkedAddress, bool>,
    edge_ids: FxHashMap<Branch, u32>,
    edges: Vec<Edge>,
    calls: Paths<LinkedAddress>,
    /// By context, edge, and the edge before it if the range between them counts.
    steps: FxHashMap<(PathId, u32, u32), u64>,
    alignment: Alignment,
    sample: Vec<u32>,
    callers: Vec<LinkedAddress>,
}

impl<'a> BranchStacks<'a> {
    /// Without `keep_contexts`, call stacks are only used to reject samples.
    pub fn new(program: Program<'a>, keep_contexts: bool) -> Self {
        Self {
            program,
            keep_contexts,
            has_stacks: None,
            places: FxHashMap::default(),
            unfinished_frames: FxHashMap::default(),
            edge_ids: FxHashMap::default(),
            edges: Vec::new(),
            calls: Paths::default(),
            steps: FxHashMap::default(),
            alignment: Alignment::default(),
            sample: Vec::new(),
            callers: Vec::new(),
        }
    }

    /// Adds a sample `count` times. `stack` is empty, or holds the sampled address and then the
    /// return addresses; `branches` is newest first. Addresses in other files are [`EXTERNAL`].
    /// The first sample decides whether there will be contexts.
    pub fn add(
        &mut self,
        stack: impl IntoIterator<Item = LinkedAddress>,
        branches: impl IntoIterator<Item = Branch>,
        count: u64,
    ) -> Result<(), Error> {
        self.sample.clear();
        for branch in branches {
            let id = match self.edge_ids.get(&branch) {
                Some(&id) => id,
                None => self.learn(branch),
            };
            self.sample.extend((id != NO_EDGE).then_some(id));
        }
        if self.sample.is_empty() {
            return Ok(());
        }
        let mut stack = stack.into_iter();
        let leaf = stack.next();
        let has_stacks = *self.has_stacks.get_or_insert(leaf.is_some());
        if let Some(leaf) = leaf.filter(|_| has_stacks)
            && self.frame_is_unfinished(leaf)?
        {
            return Ok(());
        }
        let callers = match (has_stacks && self.keep_contexts, leaf) {
            (true, Some(leaf)) => Some(self.callers(leaf, stack)),
            _ => None,
        };
        self.walk(callers, count);
        Ok(())
    }

    /// Goes back in time through the sample. `callers` is `None` once they are unknown.
    fn walk(&mut self, mut callers: Option<PathId>, count: u64) {
        for (at, &id) in self.sample.iter().enumerate() {
            let edge = self.edges[id as usize];
            callers = callers.map(|path| match edge.undo {
                Undo::Nothing => path,
                Undo::Return(call) => self.calls.child(path, call),
                // The caller is missing if the stack was taken before the frame was set up.
                Undo::Call => match self.calls.split(path) {
                    Some((outer, call)) if call == edge.branch.from => outer,
                    _ => path,
                },
            });
            let context = callers.unwrap_or_default();
            let mut older = self.sample.get(at + 1).copied().unwrap_or(NO_EDGE);
            if let Some(before) = self.edges.get(older as usize) {
                let (first, last) = (before.branch.to, edge.branch.from);
                if first == EXTERNAL && last == EXTERNAL {
                    older = NO_EDGE;
                } else if first == EXTERNAL || last < first || before.reach < last {
                    // Records were lost in between, perhaps to an interrupt.
                    (older, callers) = (NO_EDGE, None);
                }
            }
            let sum = self.steps.entry((context, id, older)).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    /// The calls on a sampled stack. Frames in other files become one [`EXTERNAL`] call.
    fn callers(
        &mut self,
        leaf: LinkedAddress,
        stack: impl Iterator<Item = LinkedAddress>,
    ) -> PathId {
        self.callers.clear();
        let mut outside = self.place(leaf).flow.is_none();
        for address in stack {
            let place = self.place(address);
            match (place.flow, place.call_before) {
                (None, _) => self.callers.extend((!outside).then_some(EXTERNAL)),
                (_, Some(call)) => self.callers.push(call),
                // Not a return address, so the unwinder had lost its way.
                (_, None) => break,
            }
            outside = place.flow.is_none();
        }
        self.callers.pop_if(|outermost| *outermost == EXTERNAL);
        self.calls.extend(PathId::EMPTY, self.callers.iter().rev().copied())
    }

    /// In a prologue or an epilogue, a walk along frame pointers skips the caller.
    fn frame_is_unfinished(&mut self, leaf: LinkedAddress) -> Result<bool, Error> {
        if let Some(&known) = self.unfinished_frames.get(&leaf) {
            return Ok(known);
        }
        let code = self.program.code();
        let Some(instruction) = code.at(leaf) else { return Ok(false) };
        let mut unfinished = [Some(instruction), code.at(instruction.end())]
            .iter()
            .flatten()
            .any(|i| i.flow == Flow::Return);
        if let Some(part) = self.program.part_at(leaf)? {
            unfinished |= code.within(part.span).take(2).any(|early| early.address == leaf);
        }
        self.unfinished_frames.insert(leaf, unfinished);
        Ok(unfinished)
    }

    #[inline]
    fn place(&mut self, address: LinkedAddress) -> Place {
        *self.places.entry(address).or_insert_with(|| {
            let code = self.program.code();
            self.alignment.check(code, address);
            let call = code.before(address).filter(|before| before.flow.is_call());
            Place {
                flow: code.at(address).map(|instruction| instruction.flow),
                call_before: call.map(|call| call.address),
            }
        })
    }

    #[cold]
    fn learn(&mut self, raw: Branch) -> u32 {
        let (source, target) = (self.place(raw.from), self.place(raw.to));
        let branch = Branch {
            from: source.flow.map_or(EXTERNAL, |_| raw.from),
            to: target.flow.map_or(EXTERNAL, |_| raw.to),
        };
        let undo = match (source.flow, target.flow.and(target.call_before)) {
            (Some(Flow::Return), call) => Undo::Return(call.unwrap_or(EXTERNAL)),
            (None, Some(call)) => Undo::Return(call),
            (Some(Flow::Call | Flow::IndirectCall) | None, _) => Undo::Call,
            _ => Undo::Nothing,
        };
        let id = if source.flow.is_none() && target.flow.is_none() {
            NO_EDGE
        } else {
            self.edges.push(Edge { branch, undo, reach: reach(self.program.code(), branch.to) });
            self.edges.len() as u32 - 1
        };
        self.edge_ids.insert(raw, id);
        id
    }

    /// Whether some addresses are code, and at most `share` of those lie inside an instruction.
    pub(super) fn fits(&self, share: f64) -> bool {
        let Alignment { checked, misaligned } = self.alignment;
        checked > 0 && misaligned as f64 <= checked as f64 * share
    }

    /// The counts of all samples. A context starts afresh after a caller in another file.
    pub fn finish(self) -> Counts {
        let mut calls = Paths::default();
        let mut inner = vec![PathId::EMPTY];
        for id in 1..self.calls.id_limit() as u32 {
            inner.push(match self.calls.split(PathId(id)) {
                Some((outer, call)) if call != EXTERNAL => calls.child(inner[outer.index()], call),
                _ => PathId::EMPTY,
            });
        }
        let mut counts = Counts { alignment: Some(self.alignment), ..Counts::default() };
        for ((context, id, older), count) in self.steps {
            let branch = self.edges[id as usize].branch;
            let context =
                if branch.from == EXTERNAL { PathId::EMPTY } else { inner[context.index()] };
            if branch.to != EXTERNAL {
                counts.branches.push(Counted { context, item: branch, count });
            }
            if let Some(before) = self.edges.get(older as usize) {
                let item = Range { first: before.branch.to, last: branch.from };
                counts.ranges.push(Counted { context, item, count });
            }
        }
        if self.keep_contexts && self.has_stacks == Some(true) {
            counts.contexts = Contexts::Calls(calls);
        }
        counts.consolidate();
        counts
    }
}
