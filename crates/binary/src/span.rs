//! Runs of addresses, and searching lists that are sorted by address.

use crate::LinkedAddress;

/// The addresses from `start` up to, but not including, `end`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The first address.
    pub start: LinkedAddress,
    /// One past the last address.
    pub end: LinkedAddress,
}

impl Span {
    pub(crate) fn new(start: u64, end: u64) -> Self {
        Self { start: LinkedAddress(start), end: LinkedAddress(end) }
    }

    pub(crate) fn sized(start: u64, size: u64) -> Self {
        Self::new(start, start.saturating_add(size))
    }

    /// Whether `address` lies inside.
    #[inline]
    pub fn contains(self, address: LinkedAddress) -> bool {
        self.start <= address && address < self.end
    }
}

/// Values by address.
#[derive(Debug, Clone)]
pub(crate) struct SpanMap<T>(Vec<(Span, T)>);

impl<T> SpanMap<T> {
    /// Of spans that start together, as folded functions do, the first is kept.
    pub fn new(mut entries: Vec<(Span, T)>) -> Self {
        entries.sort_by_key(|entry| entry.0.start);
        entries.dedup_by_key(|entry| entry.0.start);
        Self(entries)
    }

    #[inline]
    pub fn get(&self, address: LinkedAddress) -> Option<&(Span, T)> {
        let after = self.0.partition_point(|entry| entry.0.start <= address);
        self.0[..after].last().filter(|entry| address < entry.0.end)
    }

    /// The entries that share an address with `span`, in order.
    pub fn overlapping(&self, span: Span) -> impl Iterator<Item = &(Span, T)> {
        let first = self.0.partition_point(|entry| entry.0.start <= span.start).saturating_sub(1);
        let near = self.0[first..].iter().take_while(move |entry| entry.0.start < span.end);
        near.filter(move |entry| entry.0.end > span.start)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The last of `steps` that starts at or before `address`. `hint` remembers the place, which makes
/// a walk in address order cost constant time a step.
#[inline]
pub(crate) fn step_at<'a, T>(
    steps: &'a [(LinkedAddress, T)],
    hint: &mut usize,
    address: LinkedAddress,
) -> Option<&'a T> {
    let is_answer = |after: usize| {
        steps.get(after.wrapping_sub(1)).is_some_and(|step| step.0 <= address)
            && steps.get(after).is_none_or(|next| address < next.0)
    };
    if !is_answer(*hint) {
        *hint = match is_answer(*hint + 1) {
            true => *hint + 1,
            false => steps.partition_point(|step| step.0 <= address),
        };
    }
    steps[..*hint].last().map(|step| &step.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn the_hint_never_changes_the_answer(
            starts in btree_set(0..50u64, 0..20),
            queries in vec(0..55u64, 0..40),
        ) {
            let steps: Vec<_> = starts.iter().map(|&start| (LinkedAddress(start), start)).collect();
            let mut hint = 0;
            for query in queries {
                let found = step_at(&steps, &mut hint, LinkedAddress(query));
                prop_assert_eq!(found, starts.range(..=query).next_back());
            }
        }
    }
}
