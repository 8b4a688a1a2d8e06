//! From overlapping ranges to the count of each instruction.

use runahead_binary::{LinkedAddress, Span};

/// Cuts spans into disjoint ones, in address order, each with the sum of the counts that cover it.
/// Spans with a count of 0 are kept, since "never ran" is worth knowing.
pub(crate) fn coverage(spans: impl IntoIterator<Item = (Span, u64)>) -> Vec<(Span, u64)> {
    let edges = |(span, count): (Span, u64)| [(span.start, true, count), (span.end, false, count)];
    let mut edges: Vec<_> =
        spans.into_iter().filter(|(span, _)| span.start < span.end).flat_map(edges).collect();
    edges.sort_unstable_by_key(|edge| edge.0);
    let mut runs = Vec::with_capacity(edges.len() / 2);
    let (mut start, mut open, mut sum) = (LinkedAddress(0), 0usize, 0u128);
    for (address, opens, count) in edges {
        if open > 0 && start < address {
            runs.push((Span { start, end: address }, u64::try_from(sum).unwrap_or(u64::MAX)));
        }
        start = address;
        (open, sum) = match opens {
            true => (open + 1, sum + u128::from(count)),
            false => (open - 1, sum - u128::from(count)),
        };
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn each_address_gets_the_saturated_sum(
            spans in prop::collection::vec((0..20u64, 0..20u64, prop_oneof![0..3u64, any::<u64>()]), 0..8),
        ) {
            let span = |start, end| Span { start: LinkedAddress(start), end: LinkedAddress(end) };
            let spans: Vec<_> = spans.iter().map(|&(start, end, count)| (span(start, end), count)).collect();
            let runs = coverage(spans.iter().copied());
            for address in (0..20).map(LinkedAddress) {
                let counts = |list: &[(Span, u64)]| -> Vec<_> {
                    list.iter().filter(|entry| entry.0.contains(address)).map(|entry| entry.1).collect()
                };
                let sum = counts(&spans).into_iter().reduce(u64::saturating_add);
                prop_assert_eq!(counts(&runs), Vec::from_iter(sum));
            }
        }
    }
}
