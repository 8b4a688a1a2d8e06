//! The input of profile generation: how often the ranges and branches of one binary ran.

mod branch_stacks;
mod coverage;
mod perf;
mod recording;
mod samples;
mod script;
mod unsymbolized;

use std::hash::Hash;

use rayon::prelude::*;
use runahead_binary::{Code, LinkedAddress, Span};
use runahead_profile::{Frame, Names};
use rustc_hash::{FxHashMap, FxHashSet};

pub use branch_stacks::BranchStacks;
pub(crate) use coverage::coverage;
pub use perf::{Discover, PerfCounts};
pub use unsymbolized::Origin;

use crate::paths::{PathId, Paths, Shortener};

/// Instructions that ran in sequence, from the start of the first to the start of the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Range {
    /// The first instruction.
    pub first: LinkedAddress,
    /// The last instruction.
    pub last: LinkedAddress,
}

impl Range {
    /// The addresses at which its instructions start.
    pub fn span(self) -> Span {
        Span { start: self.first, end: LinkedAddress(self.last.0.saturating_add(1)) }
    }
}

/// A taken branch into the binary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Branch {
    /// The branch instruction, or [`EXTERNAL`].
    pub from: LinkedAddress,
    /// Its target.
    pub to: LinkedAddress,
}

/// Stands for any address outside the binary's code, as it does in llvm-profgen's files.
pub const EXTERNAL: LinkedAddress = LinkedAddress(1);

/// A count in a context.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Counted<T> {
    pub context: PathId,
    pub item: T,
    pub count: u64,
}

/// Contexts by name. A list ends with the innermost inlined function, at location 0.
#[derive(Debug, Clone, Default)]
pub(crate) struct NamedContexts {
    pub names: Names,
    pub paths: Paths<Frame>,
    /// Those that end in an inlined copy. Text does not say.
    pub inlined: FxHashSet<PathId>,
}

/// What the context of a count means.
#[derive(Debug, Clone, Default)]
pub(crate) enum Contexts {
    /// Nothing: it is always empty.
    #[default]
    None,
    /// The addresses of the calls that led to the function that holds the code.
    Calls(Paths<LinkedAddress>),
    /// The names of the callers and of the function itself.
    Named(NamedContexts),
}

/// Executions of ranges and taken branches at one binary's linked addresses, with or without
/// calling contexts.
#[derive(Debug, Clone)]
pub struct Counts {
    pub(crate) contexts: Contexts,
    /// Sorted, with one entry for each context and range.
    pub(crate) ranges: Vec<Counted<Range>>,
    /// Likewise.
    pub(crate) branches: Vec<Counted<Branch>>,
    /// Set by an input that has already left out its misaligned addresses.
    pub(crate) alignment: Option<Alignment>,
    /// What one observed execution adds to a count, on average.
    pub(crate) weight: f64,
    /// The counts are from runahead's own traces, so llvm-profgen's results need not be matched.
    pub(crate) traced: bool,
    /// The counts are from plain samples, so a slow instruction looks like a frequent one.
    pub(crate) measures_time: bool,
}

impl Default for Counts {
    fn default() -> Self {
        let (contexts, ranges, branches, alignment) = Default::default();
        Self {
            contexts,
            ranges,
            branches,
            alignment,
            weight: 1.0,
            traced: false,
            measures_time: false,
        }
    }
}

/// Evidence of whether counts come from this build.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Alignment {
    pub checked: usize,
    pub misaligned: usize,
}

impl Alignment {
    pub fn check(&mut self, code: &Code, address: LinkedAddress) {
        if let Some(instruction) = code.containing(address) {
            self.checked += 1;
            self.misaligned += usize::from(instruction.address != address);
        }
    }
}

/// The sum of each item's counts in all contexts, sorted.
pub(crate) fn without_contexts<T: Copy + Ord + Hash>(list: &[Counted<T>]) -> Vec<(T, u64)> {
    let entries = list.iter().map(|entry| (entry.item, entry.count));
    if list.last().is_none_or(|last| last.context == PathId::EMPTY) {
        return entries.collect();
    }
    let mut sums = Vec::from_iter(sum(entries));
    sums.sort_unstable();
    sums
}

fn sum<K: Eq + Hash>(entries: impl Iterator<Item = (K, u64)>) -> FxHashMap<K, u64> {
    let mut sums = FxHashMap::<K, u64>::default();
    for (key, count) in entries {
        let sum = sums.entry(key).or_default();
        *sum = sum.saturating_add(count);
    }
    sums
}

fn consolidate<T: Copy + Ord + Send>(list: &mut Vec<Counted<T>>) {
    list.par_sort_unstable_by_key(|entry| (entry.context, entry.item));
    list.dedup_by(|entry, kept| {
        let same = (entry.context, entry.item) == (kept.context, kept.item);
        if same {
            kept.count = kept.count.saturating_add(entry.count);
        }
        same
    });
}

impl Counts {
    pub(crate) fn consolidate(&mut self) {
        consolidate(&mut self.ranges);
        consolidate(&mut self.branches);
    }

    /// Divides all counts so that `largest` would be at most `limit`, and tells whether any changed.
    pub(crate) fn scale_down(&mut self, largest: u64, limit: u64) -> bool {
        self.divide(largest.div_ceil(limit.max(1)))
    }

    /// Divides all counts, and tells whether any changed. What ran keeps a count of at least 1.
    pub fn divide(&mut self, divisor: u64) -> bool {
        if divisor <= 1 {
            return false;
        }
        let ranges = self.ranges.iter_mut().map(|entry| &mut entry.count);
        let mut changed = false;
        for count in ranges.chain(self.branches.iter_mut().map(|entry| &mut entry.count)) {
            changed |= *count > 1;
            *count = (*count / divisor).max(u64::from(*count > 0));
        }
        self.weight /= divisor as f64;
        changed
    }

    /// Whether counts are told apart by their callers.
    pub fn has_contexts(&self) -> bool {
        !matches!(self.contexts, Contexts::None)
    }

    /// Sums the counts of all contexts.
    pub fn forget_contexts(&mut self) {
        self.contexts = Contexts::None;
        self.map_contexts(|_| PathId::EMPTY);
    }

    /// The distinct calls in the contexts that have counts, sorted.
    pub(crate) fn callers(&self) -> Vec<LinkedAddress> {
        let Contexts::Calls(calls) = &self.contexts else { return Vec::new() };
        let (mut seen, mut found) = (Vec::new(), FxHashSet::default());
        for (context, ..) in self.by_context() {
            calls.fold(&mut seen, context, (), |(), call| _ = found.insert(call));
        }
        let mut found = Vec::from_iter(found);
        found.sort_unstable();
        found
    }

    /// Every range with its count, once for each context.
    pub fn ranges(&self) -> impl Iterator<Item = (Range, u64)> {
        self.ranges.iter().map(|entry| (entry.item, entry.count))
    }

    /// Every branch with its count, once for each context.
    pub fn branches(&self) -> impl Iterator<Item = (Branch, u64)> {
        self.branches.iter().map(|entry| (entry.item, entry.count))
    }

    pub(crate) fn map_contexts(&mut self, mut map: impl FnMut(PathId) -> PathId) {
        self.ranges.iter_mut().for_each(|entry| entry.context = map(entry.context));
        self.branches.iter_mut().for_each(|entry| entry.context = map(entry.context));
        self.consolidate();
    }

    /// Compresses recursion in, and limits the depth of, lists of call addresses.
    pub(crate) fn shorten_calls(&mut self, mut shortener: Shortener) {
        let mut contexts = std::mem::take(&mut self.contexts);
        if let Contexts::Calls(calls) = &mut contexts {
            self.map_contexts(|path| shortener.shorten(calls, path));
        }
        self.contexts = contexts;
    }

    /// Each context that has counts, with its ranges and branches.
    pub(crate) fn by_context(
        &self,
    ) -> impl Iterator<Item = (PathId, &[Counted<Range>], &[Counted<Branch>])> {
        fn take<'a, T>(list: &mut &'a [Counted<T>], context: PathId) -> &'a [Counted<T>] {
            let length = list.iter().take_while(|entry| entry.context == context).count();
            list.split_off(..length).unwrap_or_default()
        }
        let (mut ranges, mut branches) = (&self.ranges[..], &self.branches[..]);
        std::iter::from_fn(move || {
            let firsts = [ranges.first().map(|r| r.context), branches.first().map(|b| b.context)];
            let context = firsts.into_iter().flatten().min()?;
            Some((context, take(&mut ranges, context), take(&mut branches, context)))
        })
    }
}
