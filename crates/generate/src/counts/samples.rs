//! Counts from plain samples, which tell only where time went.

use runahead_binary::{Binary, LinkedAddress};

use super::{Alignment, Branch, Counted, Counts, EXTERNAL, Range};
use crate::blocks::{blocks, code_around};
use crate::paths::PathId;

/// What one sample adds to a block of one instruction. Longer blocks get a fraction of it.
const WEIGHT: u64 = 64;

impl Counts {
    /// All instructions of a block run equally often, so each gets the mean of their samples.
    pub(crate) fn from_samples(
        binary: &Binary,
        samples: impl IntoIterator<Item = (LinkedAddress, u64)>,
    ) -> Self {
        let mut samples = Vec::from_iter(samples);
        samples.sort_unstable();
        let mut alignment = Alignment::default();
        samples.iter().for_each(|&(address, _)| alignment.check(binary.code(), address));
        let (alignment, weight) = (Some(alignment), WEIGHT as f64);
        let mut counts = Self { alignment, weight, measures_time: true, ..Self::default() };

        let mut rest = &samples[..];
        while let Some(&(address, _)) = rest.first() {
            let before = rest.len();
            let (span, instructions) = code_around(binary, address).unzip();
            for block in blocks(binary, &instructions.unwrap_or_default(), |_, _| false) {
                let (first, last) = (block[0].address, block[block.len() - 1]);
                let inside = rest.split_off(..rest.partition_point(|sample| sample.0 < last.end()));
                let inside = inside.unwrap_or_default().iter().map(|sample| sample.1);
                let sum = inside.fold(0, u64::saturating_add).saturating_mul(WEIGHT);
                let (context, count) = (PathId::EMPTY, sum.div_ceil(block.len() as u64));
                if count > 0 {
                    counts.ranges.push(Counted {
                        context,
                        item: Range { first, last: last.address },
                        count,
                    });
                }
                if count > 0 && span.is_some_and(|span| span.start == first) {
                    counts.branches.push(Counted {
                        context,
                        item: Branch { from: EXTERNAL, to: first },
                        count,
                    });
                }
            }
            if rest.len() == before {
                rest = &rest[1..];
            }
        }
        counts.consolidate();
        counts
    }
}
