//! How alike two profiles are.

use std::collections::{BTreeMap, BTreeSet};

use crate::combine::{check_builds, sums};
use crate::tree::align;
use crate::{Mismatch, Profile};

/// The likeness of two profiles. A share is the sum, over all counters, of the smaller of the
/// counter's two parts of its profile's total: 1 if they differ only in scale.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Overlap {
    /// The share, with each context apart.
    pub by_context: f64,
    /// The share after flattening.
    pub by_function: f64,
    /// The number of contexts that are in both.
    pub common_contexts: usize,
    /// The number of contexts in each.
    pub contexts: [usize; 2],
}

/// The sum of all counters of each profile.
struct Totals([f64; 2]);

impl Totals {
    fn share(&self, a: &[u64], b: &[u64]) -> f64 {
        let parts = a.iter().zip(b).map(|(&a, &b)| (a as f64 / self.0[0], b as f64 / self.0[1]));
        parts.fold(0.0, |sum, (a, b)| sum + a.min(b))
    }

    fn share_by_key<K: Ord>(&self, a: &BTreeMap<K, Vec<u64>>, b: &BTreeMap<K, Vec<u64>>) -> f64 {
        let shares = a.iter().filter_map(|(key, a)| Some(self.share(a, b.get(key)?)));
        shares.fold(0.0, |sum, share| sum + share)
    }
}

impl Overlap {
    /// Compares two profiles. There is no answer if either has no counts.
    pub fn of(base: &Profile, test: &Profile) -> Result<Option<Self>, Mismatch> {
        check_builds(base, test)?;
        let sums = [base, test].map(sums);
        let totals =
            Totals(sums.each_ref().map(|sums| sums.values().flatten().map(|&n| n as f64).sum()));
        if totals.0.contains(&0.0) {
            return Ok(None);
        }
        let mut overlap = Self {
            by_context: totals.share_by_key(&base.flat, &test.flat),
            by_function: totals.share_by_key(&sums[0], &sums[1]),
            common_contexts: 0,
            contexts: [0; 2],
        };
        for guid in base.roots.keys().chain(test.roots.keys()).collect::<BTreeSet<_>>() {
            let roots = [base, test].map(|profile| profile.roots.get(guid));
            if let [Some(a), Some(b)] = roots {
                overlap.by_context += totals.share_by_key(&a.unhandled, &b.unhandled);
            }
            for pair in align(roots.map(|root| root.map(|root| &root.tree))) {
                for (count, context) in overlap.contexts.iter_mut().zip(pair) {
                    *count += usize::from(context.is_some());
                }
                if let [Some(a), Some(b)] = pair {
                    overlap.common_contexts += 1;
                    overlap.by_context += totals.share(a.counters, b.counters);
                }
            }
        }
        Ok(Some(overlap))
    }
}
