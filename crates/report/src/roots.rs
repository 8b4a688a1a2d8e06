//! Roots for contextual instrumentation: the functions under which most work runs, and which return
//! often.

use std::iter;

use indexmap::IndexSet;
use runahead_recording::{Branch, Counter, FileOffset, Location, ModuleId, Recording};
use rustc_hash::FxHashMap;

use crate::demangle::without_suffixes;
use crate::{Binaries, tree};

/// A function that is entered once, such as `main`, may be seen that once. Since a heavy burst makes
/// one call count as many, the function must be seen to leave as often.
const MIN_CALLS_SEEN: f64 = 4.0;
const MIN_SHARE: f64 = 0.02;
const MAX_ROOTS: usize = 16;

/// A function that would make a good root.
#[derive(Debug, Clone, PartialEq)]
pub struct SuggestedRoot {
    /// Its name for `-profile-context-root`.
    pub symbol: String,
    /// The part of the modules' work that runs under it, and under no earlier suggestion.
    pub share: f64,
    /// About how many calls of it were traced, without recursive ones.
    pub calls_seen: f64,
}

/// One call stack, of functions that were not inlined.
#[derive(Default, Clone, Copy)]
struct Stack {
    /// Its index is lower. The first stack is the empty one.
    caller: usize,
    function: usize,
    work: f64,
    calls: f64,
    exits: f64,
}

/// The stacks of a recording, without the frames of other modules.
struct Stacks<'a, 's> {
    binaries: &'a Binaries<'s>,
    modules: &'a [ModuleId],
    symbols: IndexSet<&'s str>,
    /// The function at a location, and whether that is its entry.
    functions: FxHashMap<Location, Option<(usize, bool)>>,
    stacks: Vec<Stack>,
    callees: FxHashMap<(usize, usize), usize>,
}

impl Stacks<'_, '_> {
    fn function(&mut self, location: Location) -> Option<(usize, bool)> {
        *self.functions.entry(location).or_insert_with(|| {
            let module = self.modules.iter().find(|&&module| module == location.module)?;
            let binary = self.binaries.get(*module)?;
            let address = binary.layout().address_of(location.offset)?;
            let symbol = binary.symbols().containing(address)?;
            let name = str::from_utf8(symbol.name).ok()?;
            let function = self.symbols.insert_full(without_suffixes(name)).0;
            Some((function, symbol.span.start == address))
        })
    }

    fn callee(&mut self, caller: usize, location: Location) -> usize {
        let Some((function, _)) = self.function(location) else { return caller };
        *self.callees.entry((caller, function)).or_insert_with(|| {
            self.stacks.push(Stack { caller, function, ..Stack::default() });
            self.stacks.len() - 1
        })
    }

    /// Whether `branch` is a return or a tail call that leaves one of the functions.
    fn is_exit(&mut self, Branch { from, to }: Branch) -> bool {
        let [inside, target] = [from, to].map(|end| self.function(end).map(|found| found.0));
        let flow = || {
            let binary = self.binaries.get(from.module)?;
            Some(binary.code().at(binary.layout().address_of(from.offset)?)?.flow)
        };
        inside.is_some() && inside != target && flow().is_some_and(|flow| !flow.is_call())
    }

    fn add(&mut self, recording: &Recording) {
        let (mut by_context, mut is_whole) = (vec![0, 0], vec![true, false]);
        for (_, parent, frame) in recording.contexts.iter() {
            let offset = FileOffset(frame.after_call.offset.0.saturating_sub(1));
            let call = Location { offset, ..frame.after_call };
            by_context.push(self.callee(by_context[parent.0 as usize], call));
            is_whole.push(is_whole[parent.0 as usize]);
        }
        for (context, range, count) in recording.ranges.iter() {
            let start = Location { module: range.module, offset: range.first };
            if self.function(start).is_some() {
                let stack = self.callee(by_context[context.0 as usize], start);
                let bytes = range.last.0.saturating_sub(range.first.0) as f64 + 1.0;
                self.stacks[stack].work += count as f64 * bytes;
            }
        }
        // Counts are weighted; this scales them back to what was traced.
        let weighted: f64 = recording.branches.iter().map(|(_, _, count)| count as f64).sum();
        let traced = recording.statistics.get(Counter::TAKEN_BRANCHES).unwrap_or(0) as f64;
        let scale = if traced > 0.0 { traced / weighted } else { 1.0 };
        // Only a whole stack shows that a call is not recursive, but perf's branches may have none.
        let has_whole = recording.branches.iter().any(|(context, ..)| is_whole[context.0 as usize]);
        for (context, branch, count) in recording.branches.iter() {
            let is_usable = is_whole[context.0 as usize] || !has_whole;
            if is_usable && matches!(self.function(branch.to), Some((_, true))) {
                let caller = self.callee(by_context[context.0 as usize], branch.from);
                let stack = self.callee(caller, branch.to);
                self.stacks[stack].calls += count as f64 * scale;
            }
            if is_usable && self.is_exit(branch) {
                let stack = self.callee(by_context[context.0 as usize], branch.from);
                self.stacks[stack].exits += count as f64 * scale;
            }
        }
    }

    /// The stacks whose function is not among their callers.
    fn outermost(&self) -> Vec<usize> {
        let calls = self.stacks[1..].iter().map(|stack| Some((stack.caller, stack.function)));
        let is_outermost = tree::outermost(&iter::once(None).chain(calls).collect::<Vec<_>>());
        (0..self.stacks.len()).filter(|&index| is_outermost[index]).collect()
    }
}

/// Picks functions of `modules`, each time the one with most of the remaining work under it.
pub fn suggest_roots(
    recording: &Recording,
    binaries: &Binaries,
    modules: &[ModuleId],
) -> Vec<SuggestedRoot> {
    let (symbols, functions, callees) = Default::default();
    let stacks = vec![Stack::default()];
    let mut all = Stacks { binaries, modules, symbols, functions, stacks, callees };
    all.add(recording);
    let outermost = all.outermost();
    let Stacks { mut stacks, symbols, .. } = all;
    let by_function = |value: &dyn Fn(usize) -> f64, stacks: &[Stack]| {
        let mut sums = vec![0.0; symbols.len()];
        outermost.iter().for_each(|&index| sums[stacks[index].function] += value(index));
        sums
    };
    let calls = by_function(&|index| stacks[index].calls, &stacks);
    let exits = by_function(&|index| stacks[index].exits, &stacks);
    let total: f64 = stacks.iter().map(|stack| stack.work).sum();

    let mut roots = Vec::new();
    while roots.len() < MAX_ROOTS {
        let mut under: Vec<_> = stacks.iter().map(|stack| stack.work).collect();
        (1..stacks.len()).rev().for_each(|index| under[stacks[index].caller] += under[index]);
        let work = by_function(&|index| under[index], &stacks);
        let eligible = (0..symbols.len()).filter(|&f| calls[f].min(exits[f]) >= MIN_CALLS_SEEN);
        // Of equals, the one that was met first is the outer.
        let best = eligible.rev().max_by(|&a, &b| work[a].total_cmp(&work[b]));
        let Some(best) = best.filter(|&best| work[best] / total >= MIN_SHARE) else { break };
        let (symbol, share) = (symbols[best].to_owned(), work[best] / total);
        roots.push(SuggestedRoot { symbol, share, calls_seen: calls[best] });
        let mut is_under = vec![false; stacks.len()];
        for (index, stack) in stacks.iter_mut().enumerate().skip(1) {
            is_under[index] = is_under[stack.caller] || stack.function == best;
            stack.work = if is_under[index] { 0.0 } else { stack.work };
        }
    }
    roots
}

#[cfg(test)]
mod tests {
    use runahead_binary::{Binary, Flow, Storage};
    use runahead_recording::{ContextId, Module, Range};

    use super::*;

    #[test]
    fn one_call_in_a_heavy_burst_makes_no_root() {
        let (storage, path) = (Storage::default(), std::env::current_exe().unwrap());
        let binary = Binary::open(&storage, &path).unwrap();
        let mut recording = Recording::default();
        let module = recording.modules.intern(Module { identity: binary.identity(), path });
        let at = |address| Location { module, offset: binary.layout().offset_of(address).unwrap() };
        let outside = Location { module, offset: FileOffset(0) };
        let mut returning = binary.symbols().all().iter().rev().filter_map(|symbol| {
            let exit = binary.code().within(symbol.span).find(|it| it.flow == Flow::Return)?;
            Some((at(symbol.span.start), at(exit.address)))
        });
        let [once, often] = [(); 2].map(|()| returning.next().unwrap());

        // One call of weight 100, and 50 calls and returns of weight 1.
        for ((entry, _), calls, work) in [(once, 100, 900), (often, 50, 100)] {
            let range = Range { module, first: entry.offset, last: entry.offset };
            recording.ranges.add(ContextId::ROOT, range, work);
            recording.branches.add(ContextId::ROOT, Branch { from: outside, to: entry }, calls);
        }
        recording.branches.add(ContextId::ROOT, Branch { from: often.1, to: outside }, 50);
        recording.statistics.add(Counter::TAKEN_BRANCHES, 101);

        let binaries = Binaries::find(&storage, &recording.modules, [binary.path()]).unwrap();
        let roots = suggest_roots(&recording, &binaries, &[module]);
        assert_eq!(Vec::from_iter(roots.iter().map(|root| root.share)), [0.1]);
    }
}
