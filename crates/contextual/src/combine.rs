//! Adding up counters: across profiles, and across the contexts of a function.

use std::collections::BTreeMap;

use crate::tree::align;
use crate::{Functions, Guid, Mismatch, Profile, Root, Tree};

fn add(sums: &mut [u64], counters: &[u64], weight: u64) {
    for (sum, count) in sums.iter_mut().zip(counters) {
        *sum = sum.saturating_add(count.saturating_mul(weight));
    }
}

fn add_function(sums: &mut Functions, guid: Guid, counters: &[u64], weight: u64) {
    add(sums.entry(guid).or_insert_with(|| vec![0; counters.len()]), counters, weight);
}

fn add_functions(sums: &mut Functions, functions: &Functions, weight: u64) {
    functions.iter().for_each(|(&guid, counters)| add_function(sums, guid, counters, weight));
}

fn sum_of(tree: &Tree, other: &Tree, weight: u64) -> Tree {
    let mut sum = Tree::default();
    for pair in align([Some(tree), Some(other)]) {
        match pair {
            [Some(own), other] => {
                add(sum.push(own), other.map_or(&[], |other| other.counters), weight);
            }
            [None, Some(other)] => {
                sum.push(other).iter_mut().for_each(|count| *count = count.saturating_mul(weight));
            }
            [None, None] => {}
        }
    }
    sum
}

/// Fails unless each function has as many counters wherever it appears in `profiles`.
pub(crate) fn check_lengths(profiles: &[&Profile]) -> Result<(), Mismatch> {
    let mut first = BTreeMap::new();
    profiles.iter().flat_map(|profile| profile.counters()).try_for_each(|(guid, counters)| {
        Mismatch::check(guid, first.entry(guid).or_insert(counters), counters)
    })
}

impl Profile {
    /// Adds `weight` times the counts of `other`, saturating. The result has the newer of the two
    /// versions. On an error nothing changes.
    pub fn merge(&mut self, other: &Self, weight: u64) -> Result<(), Mismatch> {
        check_lengths(&[self, other])?;
        self.version =
            if self.is_empty() { other.version } else { self.version.max(other.version) };
        for (&guid, other) in &other.roots {
            let root = self.roots.entry(guid).or_insert_with(|| Root {
                total_entries: 0,
                tree: Tree::default(),
                unhandled: Functions::new(),
            });
            add(std::slice::from_mut(&mut root.total_entries), &[other.total_entries], weight);
            root.tree = sum_of(&root.tree, &other.tree, weight);
            add_functions(&mut root.unhandled, &other.unhandled, weight);
        }
        add_functions(&mut self.flat, &other.flat, weight);
        Ok(())
    }

    /// Each function's counters, added up over everywhere it ran.
    pub fn flatten(&self) -> Result<Functions, Mismatch> {
        let mut sums = Functions::new();
        for (guid, counters) in self.counters() {
            let sum = sums.entry(guid).or_insert_with(|| vec![0; counters.len()]);
            Mismatch::check(guid, sum, counters)?;
            add(sum, counters, 1);
        }
        Ok(sums)
    }
}
