//! The distribution of a profile's counts, from which compilers take "hot" and "cold".

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::add::Adder;
use crate::samples::deeper;
use crate::{Attributes, Profile, Samples};

/// The largest counts that together make up a share of the total.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cutoff {
    /// The share, in millionths.
    pub share: u32,
    /// The smallest of those counts.
    pub min_count: u64,
    /// How many they are.
    pub counts: u64,
}

/// Statistics of the counts of all lines, those of inlinees included.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    /// Their sum.
    pub total: u64,
    /// The largest.
    pub max_count: u64,
    /// The largest head count of a function.
    pub max_head: u64,
    /// The number of lines.
    pub counts: u64,
    /// The number of functions.
    pub functions: u64,
    /// By rising share.
    pub cutoffs: Vec<Cutoff>,
}

/// How many lines have each count. Most counts are small, and skip the hash table.
struct Frequencies {
    small: Vec<u64>,
    large: FxHashMap<u64, u64>,
    max_head: u64,
    functions: u64,
}

impl Frequencies {
    fn new() -> Self {
        Self { small: vec![0; 1 << 14], large: FxHashMap::default(), max_head: 0, functions: 0 }
    }

    fn add_function(&mut self, samples: &Samples) {
        self.functions += 1;
        self.max_head = self.max_head.max(samples.head);
        self.add(samples);
    }

    fn add(&mut self, samples: &Samples) {
        for line in samples.lines() {
            match usize::try_from(line.count).ok().and_then(|count| self.small.get_mut(count)) {
                Some(frequency) => *frequency += 1,
                None => *self.large.entry(line.count).or_default() += 1,
            }
        }
        for inlinee in samples.inlinees() {
            if inlinee.samples.attributes & Attributes::DUPLICATED_INTO_BASE == 0 {
                deeper(|| self.add(&inlinee.samples));
            }
        }
    }
}

impl Summary {
    /// The share whose smallest count is the hot threshold.
    pub const HOT: u32 = 990_000;
    /// The share whose smallest count is the cold threshold.
    pub const COLD: u32 = 999_999;
    /// The shares that files hold.
    pub const SHARES: [u32; 16] = [
        10_000, 100_000, 200_000, 300_000, 400_000, 500_000, 600_000, 700_000, 800_000, 900_000,
        950_000, 990_000, 999_000, 999_900, 999_990, 999_999,
    ];

    fn of(frequencies: Frequencies, shares: &[u32]) -> Self {
        let small = (0..).zip(frequencies.small).filter(|&(_, lines)| lines > 0);
        let mut counts: Vec<(u64, u64)> = small.chain(frequencies.large).collect();
        counts.sort_unstable_by_key(|&(count, _)| Reverse(count));

        let weight = |&(count, lines): &(u64, u64)| u128::from(count) * u128::from(lines);
        let total: u128 = counts.iter().map(weight).sum();
        let (mut rest, mut sum, mut min_count, mut taken) = (counts.iter(), 0, 0, 0);
        let cutoff = |&share: &u32| {
            while sum < total * u128::from(share) / 1_000_000
                && let Some(next) = rest.next()
            {
                (sum, min_count, taken) = (sum + weight(next), next.0, taken + next.1);
            }
            Cutoff { share, min_count, counts: taken }
        };
        Self {
            cutoffs: shares.iter().map(cutoff).collect(),
            total: total.try_into().unwrap_or(u64::MAX),
            max_count: counts.first().map_or(0, |largest| largest.0),
            max_head: frequencies.max_head,
            counts: counts.iter().map(|&(_, lines)| lines).sum(),
            functions: frequencies.functions,
        }
    }

    /// The smallest count at the first cut-off of at least `share` millionths.
    pub fn threshold(&self, share: u32) -> u64 {
        self.cutoffs.iter().find(|cutoff| cutoff.share >= share).map_or(0, |c| c.min_count)
    }

    /// Counts from this one up are hot.
    pub fn hot_threshold(&self) -> u64 {
        self.threshold(Self::HOT)
    }

    /// Counts up to this one are cold.
    pub fn cold_threshold(&self) -> u64 {
        self.threshold(Self::COLD)
    }
}

impl Profile {
    /// The summary that a file of this profile holds. Contexts are first merged by function.
    pub fn summary(&self) -> Summary {
        self.summary_at(&Summary::SHARES)
    }

    /// The summary at other shares, which are in millionths and ascending.
    pub fn summary_at(&self, shares: &[u32]) -> Summary {
        let mut frequencies = Frequencies::new();
        if self.kind.context_sensitive {
            let mut records: Vec<_> = self.functions().map(|(c, s)| (c.name, s)).collect();
            records.sort_unstable_by_key(|record| record.0);
            for contexts in records.chunk_by(|a, b| a.0 == b.0) {
                if let [(_, only)] = contexts {
                    frequencies.add_function(only);
                    continue;
                }
                let mut sum = Samples::default();
                Adder::default().add_all(&mut sum, contexts.iter().map(|c| c.1.without_targets()));
                frequencies.add_function(&sum);
            }
        } else {
            self.functions.values().for_each(|samples| frequencies.add_function(samples));
        }
        Summary::of(frequencies, shares)
    }
}

impl Samples {
    /// A copy of what a summary counts.
    fn without_targets(&self) -> Self {
        let (lines, inlinees) = (self.lines.clone(), self.inlinees.clone());
        Self { head: self.head, lines, inlinees, ..Self::default() }
    }
}
