//! Restores the frames that tail calls removed from sampled stacks.
//!
//! If a call was never seen to reach the function above it, but exactly one chain of sampled jumps
//! leads there from its callees, then that chain ran.

use runahead_binary::{Flow, LinkedAddress};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sampled::Sampled;
use crate::{Error, Program};

/// A function's name.
type Function<'a> = &'a [u8];

#[derive(Clone, Debug, PartialEq)]
enum Chains {
    None,
    /// The jumps, last first.
    One(Vec<LinkedAddress>),
    Several,
}

#[derive(Default)]
pub(super) struct TailCalls<'a> {
    /// The functions that each call reached.
    calls: FxHashMap<LinkedAddress, Vec<Function<'a>>>,
    /// The jumps out of each function, and where they led.
    jumps: FxHashMap<Function<'a>, Vec<(LinkedAddress, Function<'a>)>>,
    max_length: usize,
    visiting: FxHashSet<Function<'a>>,
    searched: FxHashMap<[Function<'a>; 2], Chains>,
}

/// Real chains are a few jumps long. This bounds the depth of the search's own stack.
const MAX_LENGTH: usize = 1000;

impl<'a> TailCalls<'a> {
    pub fn new(
        program: &Program<'a>,
        sampled: &Sampled,
        max_length: Option<usize>,
    ) -> Result<Self, Error> {
        let mut graph = Self {
            max_length: max_length.map_or(MAX_LENGTH, |max| max.min(MAX_LENGTH)),
            ..Self::default()
        };
        for (branch, _) in &sampled.branches {
            let (Some(source), Some(to)) =
                (program.code().at(branch.from), program.part_at(branch.to)?)
            else {
                continue;
            };
            if source.flow.is_call() {
                let callees = graph.calls.entry(branch.from).or_default();
                callees.extend((!callees.contains(&to.name)).then_some(to.name));
            } else if matches!(source.flow, Flow::Jump | Flow::IndirectJump)
                && let Some(from) =
                    program.part_at(branch.from)?.filter(|from| from.name != to.name)
            {
                let jumps = graph.jumps.entry(from.name).or_default();
                let jump = (branch.from, to.name);
                jumps.extend((jumps.last() != Some(&jump)).then_some(jump));
            }
        }
        Ok(graph)
    }

    /// The jumps that led from `call` into `function`, in order, if they are known.
    pub fn between(&mut self, call: LinkedAddress, function: Function<'a>) -> Vec<LinkedAddress> {
        let Some(callees) = self.calls.get(&call).filter(|callees| !callees.contains(&function))
        else {
            return Vec::new();
        };
        match self.through(callees.iter().map(|&callee| (None, callee)).collect(), function) {
            Chains::One(jumps) => jumps.into_iter().rev().collect(),
            _ => Vec::new(),
        }
    }

    fn through(
        &mut self,
        ways: Vec<(Option<LinkedAddress>, Function<'a>)>,
        to: Function<'a>,
    ) -> Chains {
        let mut found = Chains::None;
        for (jump, next) in ways {
            match (self.search(next, to), &found) {
                (Chains::None, _) => {}
                (Chains::One(mut jumps), Chains::None) => {
                    jumps.extend(jump);
                    found = Chains::One(jumps);
                }
                _ => return Chains::Several,
            }
        }
        found
    }

    fn search(&mut self, from: Function<'a>, to: Function<'a>) -> Chains {
        if from == to {
            return Chains::One(Vec::new());
        } else if self.visiting.contains(from) {
            return Chains::None;
        } else if let Some(known) = self.searched.get(&[from, to]) {
            return known.clone();
        }
        let Some(jumps) = self.jumps.get(from).filter(|_| self.visiting.len() < self.max_length)
        else {
            return Chains::None;
        };
        let ways = jumps.iter().map(|&(jump, next)| (Some(jump), next)).collect();
        self.visiting.insert(from);
        let found = self.through(ways, to);
        self.visiting.remove(from);
        self.searched.insert([from, to], found.clone());
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Call 0 reaches `a`. Jump N is the Nth pair of letters.
    fn chain(jumps: &'static str, to: &'static str, max_length: usize) -> Vec<u64> {
        let mut graph = TailCalls { max_length, ..TailCalls::default() };
        graph.calls.insert(LinkedAddress(0), vec![b"a"]);
        for (jump, pair) in (1..).zip(jumps.split(' ')) {
            let (from, to) = pair.as_bytes().split_at(1);
            graph.jumps.entry(from).or_default().push((LinkedAddress(jump), to));
        }
        graph.between(LinkedAddress(0), to.as_bytes()).iter().map(|jump| jump.0).collect()
    }

    #[test]
    fn only_a_sole_chain_is_restored() {
        assert_eq!(chain("ab bc ad", "c", 9), [1, 2]);
        assert_eq!(chain("ab ba ad", "d", 9), [3]);
        assert_eq!(chain("ab bc ac", "c", 9), [0_u64; 0]);
        assert_eq!(chain("ab bc", "c", 1), [0_u64; 0]);
        assert_eq!(chain("ab ba", "a", 9), [0_u64; 0]);
    }
}
