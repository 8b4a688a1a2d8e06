//! How alike two recordings are.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::merge::Renumber;
use crate::{Counts, ModuleId, Recording};

/// The area that two distributions share, from 0 to 1. Contexts and the lengths of the runs play
/// no part.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Overlap {
    /// Of the executions of ranges.
    pub ranges: f64,
    /// Of the taken branches.
    pub branches: f64,
}

impl Recording {
    /// Compares with `other`, if both counted code in some module.
    pub fn overlap(&self, other: &Self) -> Option<Overlap> {
        let mut joint = self.modules.clone();
        let modules: Vec<_> = other.modules.iter().map(|(_, m)| joint.intern(m.clone())).collect();
        let mut counted = vec![false; joint.iter().count()];
        self.ranges.iter().for_each(|(_, range, _)| counted[range.module.0 as usize] = true);
        let mut theirs = other.ranges.iter().map(|(_, range, _)| range.renumber(&modules).module);
        theirs.any(|module| counted[module.0 as usize]).then(|| Overlap {
            ranges: shared_area(&self.ranges, &other.ranges, &modules),
            branches: shared_area(&self.branches, &other.branches, &modules),
        })
    }
}

fn shared_area<T: Renumber + Eq + Hash>(a: &Counts<T>, b: &Counts<T>, modules: &[ModuleId]) -> f64 {
    let (mut counts, mut totals) = (FxHashMap::<T, [f64; 2]>::default(), [0.0; 2]);
    let first = a.iter().map(|(_, item, count)| (0, item, count));
    let second = b.iter().map(|(_, item, count)| (1, item.renumber(modules), count));
    for (side, item, count) in first.chain(second) {
        counts.entry(item).or_default()[side] += count as f64;
        totals[side] += count as f64;
    }
    let totals = totals.map(|total| total.max(1.0));
    counts.values().fold(0.0, |area, [a, b]| area + (a / totals[0]).min(b / totals[1]))
}
