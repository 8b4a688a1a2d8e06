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

/// Sums by function and number of counters. Two static functions can have one GUID.
pub(crate) type Sums = BTreeMap<(Guid, usize), Vec<u64>>;

pub(crate) fn sums(profile: &Profile) -> Sums {
    let mut sums = Sums::new();
    for (guid, counters) in profile.counters() {
        let length = counters.len();
        add(sums.entry((guid, length)).or_insert_with(|| vec![0; length]), counters, 1);
    }
    sums
}

/// Fails if a function's counters show that two profiles are of different builds.
pub(crate) fn check_builds(a: &Profile, b: &Profile) -> Result<(), Mismatch> {
    let check_functions = |a: &Functions, b: &Functions| {
        a.iter()
            .try_for_each(|(guid, a)| b.get(guid).map_or(Ok(()), |b| Mismatch::check(*guid, a, b)))
    };
    check_functions(&a.flat, &b.flat)?;
    for (a, b) in a.roots.iter().filter_map(|(guid, a)| Some((a, b.roots.get(guid)?))) {
        check_functions(&a.unhandled, &b.unhandled)?;
        align([Some(&a.tree), Some(&b.tree)]).try_for_each(|pair| match pair {
            [Some(a), Some(b)] => Mismatch::check(a.guid, a.counters, b.counters),
            _ => Ok(()),
        })?;
    }
    // The function may have run in different places.
    let [a, b] = [a, b].map(sums);
    for (&(guid, _), counters) in &b {
        let mut namesakes = a.range((guid, 0)..=(guid, usize::MAX));
        if let (Some((_, other)), None) = (namesakes.next(), namesakes.next())
            && !b.contains_key(&(guid, other.len()))
        {
            return Mismatch::check(guid, other, counters);
        }
    }
    Ok(())
}

impl Profile {
    /// Adds `weight` times the counts of `other`, saturating. The result has the newer of the two
    /// versions. On an error nothing changes.
    pub fn merge(&mut self, other: &Self, weight: u64) -> Result<(), Mismatch> {
        check_builds(self, other)?;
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
        let mut functions = Functions::new();
        for ((guid, _), sum) in sums(self) {
            functions.get(&guid).map_or(Ok(()), |other| Mismatch::check(guid, other, &sum))?;
            functions.insert(guid, sum);
        }
        Ok(functions)
    }
}
