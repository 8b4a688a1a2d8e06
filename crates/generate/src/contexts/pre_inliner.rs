//! Decides inlining for the whole program, callers first.
//!
//! A compiler sees one file at a time, so it cannot give the samples of a call that it leaves alone
//! back to a callee in another file. Here they can be.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use runahead_profile::{Attributes, Location, Name, Summary};
use rustc_hash::FxHashMap;

use super::call_order::callers_first;
use super::sizes::Sizes;
use super::tree::{NodeId, ROOT, RecordId, Tree};
use crate::{PreInliner, Thresholds};

/// Calls as frequent as the counts that make up this many millionths get the highest limit.
const HOTTEST_SHARE: u32 = 100_000;

struct Candidate {
    node: NodeId,
    record: RecordId,
    count: u64,
    size: u64,
    guid: u64,
}

impl Candidate {
    /// What takes no room comes first, since the budget cannot be a reason against it.
    fn priority(&self) -> impl Ord + use<> {
        (self.size == 0, self.count, Reverse(self.size), self.guid)
    }
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.priority().cmp(&other.priority())
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}

struct Inliner<'a> {
    tree: &'a mut Tree,
    sizes: Option<&'a Sizes>,
    policy: &'a PreInliner,
    cold: u64,
    hottest: u64,
}

/// Leaves in `tree` only the functions' own samples and those of the calls to inline.
pub(super) fn run(
    tree: &mut Tree,
    sizes: Option<&Sizes>,
    policy: &PreInliner,
    summary: &Summary,
    thresholds: &Thresholds,
) {
    let (cold, hottest) = (thresholds.cold(summary), summary.threshold(HOTTEST_SHARE));
    let nodes = tree.breadth_first();
    let mut records = FxHashMap::<Name, Vec<RecordId>>::default();
    for &node in &nodes {
        records.entry(tree.call(node).name).or_default().extend(tree.record(node));
    }
    let order = callers_first(tree, &nodes, cold, policy.order_cycles);
    let mut inliner = Inliner { tree, sizes, policy, cold, hottest };
    for name in order {
        inliner.visit(name, &records[&name]);
    }
    for node in tree.breadth_first() {
        if tree.parent(node) != ROOT
            && tree.record(node).is_some_and(|id| !tree.records[id].inlined)
        {
            tree.remove_record(node);
        }
    }
}

impl Inliner<'_> {
    fn visit(&mut self, name: Name, records: &[RecordId]) {
        for &record in records {
            let record = &self.tree.records[record];
            if let Some(node) = record.node.filter(|_| !record.inlined)
                && self.tree.parent(node) != ROOT
            {
                self.tree.promote(node);
            }
        }
        let function = self.tree.child(ROOT, Location::default(), name);
        let Some(record) = self.tree.record(function) else { return };
        let mut size = self.size(function, record);
        let PreInliner { growth, min_budget, max_budget, .. } = *self.policy;
        let budget = (size * u64::from(growth)).min(max_budget.into()).max(min_budget.into());

        let mut queue = BinaryHeap::new();
        self.offer_calls(function, &mut queue);
        while size < budget
            && let Some(candidate) = queue.pop()
        {
            if self.accepts(&candidate) {
                let record = &mut self.tree.records[candidate.record];
                record.inlined = true;
                record.samples.attributes |= Attributes::SHOULD_BE_INLINED;
                size += candidate.size;
                self.offer_calls(candidate.node, &mut queue);
            }
        }
    }

    fn offer_calls(&mut self, caller: NodeId, queue: &mut BinaryHeap<Candidate>) {
        for node in self.tree.children(caller).collect::<Vec<_>>() {
            if let (Some(record), Some(count)) =
                (self.tree.record(node), self.tree.call_count(node))
            {
                let guid = self.tree.guid(self.tree.call(node).name);
                queue.push(Candidate { node, record, count, size: self.size(node, record), guid });
            }
        }
    }

    fn size(&mut self, node: NodeId, record: RecordId) -> u64 {
        match self.sizes {
            Some(sizes) => sizes.of(self.tree.calls(node)).into(),
            None => self.tree.settle(record).lines().len() as u64,
        }
    }

    fn accepts(&self, candidate: &Candidate) -> bool {
        let attributes = self.tree.records[candidate.record].samples.attributes;
        let was_inlined = attributes & Attributes::WAS_INLINED != 0;
        if self.policy.replay {
            return was_inlined;
        }
        let mut limit = u64::from(self.policy.cold_threshold);
        if candidate.count > self.cold {
            let heat = (candidate.count - self.cold) as f64
                / self.hottest.saturating_sub(self.cold) as f64;
            let bonus = f64::from(self.policy.hot_threshold) * heat.min(1.0) * 100.0;
            limit = (bonus + limit as f64 + 1.0) as u64;
            // The compiler knew more of that call than its size.
            if was_inlined {
                limit = limit.saturating_mul(self.policy.previous_inlining_factor.into());
            }
        }
        candidate.size < limit
    }
}
