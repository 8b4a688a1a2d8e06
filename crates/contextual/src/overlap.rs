//! How alike two profiles are.

use std::collections::BTreeSet;

use crate::combine::check_lengths;
use crate::tree::align;
use crate::{Functions, Mismatch, Profile};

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

impl Overlap {
    /// Compares two profiles. There is no answer if either has no counts.
    pub fn of(base: &Profile, test: &Profile) -> Result<Option<Self>, Mismatch> {
        check_lengths(&[base, test])?;
        let flattened = [base.flatten()?, test.flatten()?];
        let totals: [f64; 2] = [base, test].map(|profile| {
            profile.counters().flat_map(|(_, counters)| counters).map(|&count| count as f64).sum()
        });
        if totals.contains(&0.0) {
            return Ok(None);
        }
        let share = |a: &[u64], b: &[u64]| {
            let parts =
                a.iter().zip(b).map(|(&a, &b)| (a as f64 / totals[0], b as f64 / totals[1]));
            parts.fold(0.0, |sum, (a, b)| sum + a.min(b))
        };
        let share_of_functions = |a: &Functions, b: &Functions| {
            let shares = a.iter().filter_map(|(guid, a)| Some(share(a, b.get(guid)?)));
            shares.fold(0.0, |sum, share| sum + share)
        };
        let mut overlap = Self {
            by_context: share_of_functions(&base.flat, &test.flat),
            by_function: share_of_functions(&flattened[0], &flattened[1]),
            common_contexts: 0,
            contexts: [0; 2],
        };
        for guid in base.roots.keys().chain(test.roots.keys()).collect::<BTreeSet<_>>() {
            let roots = [base, test].map(|profile| profile.roots.get(guid));
            if let [Some(a), Some(b)] = roots {
                overlap.by_context += share_of_functions(&a.unhandled, &b.unhandled);
            }
            for pair in align(roots.map(|root| root.map(|root| &root.tree))) {
                for (count, context) in overlap.contexts.iter_mut().zip(pair) {
                    *count += usize::from(context.is_some());
                }
                if let [Some(a), Some(b)] = pair {
                    overlap.common_contexts += 1;
                    overlap.by_context += share(a.counters, b.counters);
                }
            }
        }
        Ok(Some(overlap))
    }
}
