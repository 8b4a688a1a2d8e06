//! How alike two profiles are, by llvm-profdata's measures.

use rayon::prelude::*;

use crate::samples::deeper;
use crate::{Context, KindMismatch, Name, Profile, Samples};

/// Why two profiles cannot be compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum OverlapError {
    /// They are of different kinds.
    #[error(transparent)]
    Mismatch(#[from] KindMismatch),
    /// The `base` or the `test` profile has only counts of 0.
    #[error("the sum of sample counts for the {0} profile is 0; record for longer")]
    NoSamples(&'static str),
}

/// How many things both profiles have, and how many only one has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Agreement {
    /// In both.
    pub both: u64,
    /// Only in the base, and only in the test.
    pub unique: [u64; 2],
}

impl Agreement {
    fn add(&mut self, present: [bool; 2], count: u64) {
        match present {
            [true, true] => self.both += count,
            [true, false] => self.unique[0] += count,
            [false, true] => self.unique[1] += count,
            [false, false] => {}
        }
    }

    /// The intersection over the union.
    pub fn share(&self) -> f64 {
        ratio(self.both.into(), (self.both + self.unique[0] + self.unique[1]).into())
    }
}

/// Sums of the counts of lines. Pairs are base, then test.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SampleOverlap {
    /// Of all lines.
    pub sums: [u128; 2],
    /// Of the lines that the other profile lacks.
    pub unique: [u128; 2],
    /// Of the smaller count of each line.
    pub common: u128,
}

impl SampleOverlap {
    /// The sum of minima over the sum of maxima.
    pub fn share(&self) -> f64 {
        ratio(self.common, self.sums[0] + self.sums[1] - self.common)
    }

    /// The part of each side that the other lacks.
    pub fn unique_shares(&self) -> [f64; 2] {
        [0, 1].map(|side| ratio(self.unique[side], self.sums[side]))
    }
}

/// A record of the test profile, beside its match in the base.
#[derive(Debug, Clone)]
pub struct FunctionOverlap<'a> {
    /// The record, in the test profile's names.
    pub context: &'a Context,
    /// Whether the base has it too.
    pub matched: bool,
    /// From 0 to 1: how alike its counts are, and its weights.
    pub similarity: f64,
    /// Its part of each profile.
    pub weights: [f64; 2],
    /// Its counts.
    pub samples: SampleOverlap,
    /// Its largest count in the test profile.
    pub max_count: u64,
}

/// A comparison of a test profile with a base.
#[derive(Debug, Clone, Default)]
pub struct Overlap<'a> {
    /// From 0 to 1: the similarity of functions, by weight. It ignores the scale of each profile.
    pub similarity: f64,
    /// The counts, unscaled.
    pub samples: SampleOverlap,
    /// The records.
    pub functions: Agreement,
    /// The records that have a hot line.
    pub hot_functions: Agreement,
    /// The hot lines.
    pub hot_blocks: Agreement,
    /// Each record of the test profile.
    pub details: Vec<FunctionOverlap<'a>>,
}

fn ratio(part: u128, whole: u128) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// The lines of a function and its inlinees.
#[derive(Clone, Copy, Default)]
struct Totals {
    sum: u128,
    max: u64,
    hot: u64,
}

impl Totals {
    fn of(samples: &Samples, hot_threshold: u64) -> Self {
        let mut totals = Self::default();
        samples.walk(&mut |samples| {
            for line in samples.lines() {
                totals.sum += u128::from(line.count);
                totals.max = totals.max.max(line.count);
                totals.hot += u64::from(line.count >= hot_threshold);
            }
        });
        totals
    }
}

/// The comparison of one function, which one side may lack.
struct Comparison<'a> {
    thresholds: [u64; 2],
    /// For each side, the other side's name for each of its own.
    translations: &'a [Vec<Name>; 2],
    present: [bool; 2],
    totals: [Totals; 2],
    /// One over each side's sum.
    scales: [f64; 2],
    samples: SampleOverlap,
    hot_blocks: Agreement,
    difference: f64,
}

impl<'a> Comparison<'a> {
    fn of(
        pair: [Option<&Samples>; 2],
        thresholds: [u64; 2],
        translations: &'a [Vec<Name>; 2],
    ) -> Self {
        let totals =
            [0, 1].map(|s| pair[s].map(|f| Totals::of(f, thresholds[s])).unwrap_or_default());
        let mut this = Self {
            thresholds,
            translations,
            present: pair.map(|side| side.is_some()),
            totals,
            scales: totals.map(|side| ratio(1, side.sum)),
            samples: SampleOverlap {
                sums: totals.map(|side| side.sum),
                ..SampleOverlap::default()
            },
            hot_blocks: Agreement::default(),
            difference: 0.0,
        };
        match pair {
            [Some(base), Some(test)] => this.compare([base, test]),
            [Some(_), None] => this.unique(0, totals[0].sum, totals[0].hot),
            [None, _] => this.unique(1, totals[1].sum, totals[1].hot),
        }
        this
    }

    #[inline]
    fn position(&mut self, counts: [u64; 2], blocks: u64) {
        let [base, test] = [0, 1].map(|side| counts[side] as f64 * self.scales[side]);
        self.difference += (base - test).abs();
        self.samples.common += u128::from(counts[0].min(counts[1]));
        self.hot_blocks.add([0, 1].map(|side| counts[side] >= self.thresholds[side]), blocks);
    }

    fn unique(&mut self, side: usize, sum: u128, blocks: u64) {
        let mut counts = [0; 2];
        counts[side] = sum.try_into().unwrap_or(u64::MAX);
        self.samples.unique[side] += sum;
        self.position(counts, blocks);
    }

    fn compare(&mut self, pair: [&Samples; 2]) {
        let mut base = pair[0].lines().iter().peekable();
        for test in pair[1].lines() {
            while let Some(line) = base.next_if(|line| line.location < test.location) {
                self.unique(0, line.count.into(), 1);
            }
            match base.next_if(|line| line.location == test.location) {
                Some(line) => self.position([line.count, test.count], 1),
                None => self.unique(1, test.count.into(), 1),
            }
        }
        base.for_each(|line| self.unique(0, line.count.into(), 1));
        for side in [0, 1] {
            for inlinee in pair[side].inlinees() {
                let name = self.translations[side][inlinee.name.index()];
                match pair[1 - side].inlinee(inlinee.location, name) {
                    Some(test) if side == 0 => deeper(|| self.compare([&inlinee.samples, test])),
                    Some(_) => {}
                    None => {
                        let totals = Totals::of(&inlinee.samples, self.thresholds[side]);
                        self.unique(side, totals.sum, totals.hot);
                    }
                }
            }
        }
    }
}

/// For each profile, the other's name for each of its own, or else a name that it does not have.
fn translations(base: &Profile, test: &Profile) -> [Vec<Name>; 2] {
    let mut joint = base.names.clone();
    let to_base: Vec<_> = test.names.iter().map(|name| joint.import(&test.names, name)).collect();
    let mut to_test = vec![Name(u32::MAX); joint.iter().len()];
    test.names.iter().for_each(|name| to_test[to_base[name.index()].index()] = name);
    [to_test, to_base]
}

impl<'a> Overlap<'a> {
    /// Compares two profiles. In each, counts from its `hot_thresholds` entry up are hot.
    pub fn of(
        base: &Profile,
        test: &'a Profile,
        hot_thresholds: [u64; 2],
    ) -> Result<Self, OverlapError> {
        base.kind.matches(test.kind)?;
        let translations = &translations(base, test);
        let find = |(context, _): (&Context, _)| {
            let mut context = context.clone();
            context.rename(|name| translations[1][name.index()]);
            base.functions.get_index_of(&context)
        };
        let records: Vec<_> = test.functions().collect();
        let matches: Vec<_> = records.par_iter().copied().map(find).collect();
        let mut unmatched: Vec<_> = base.functions.values().map(Some).collect();
        let mut pairs: Vec<_> = (matches.into_iter().zip(&records))
            .map(|(index, record)| {
                [index.and_then(|index| unmatched[index].take()), Some(record.1)]
            })
            .collect();
        pairs.extend(unmatched.into_iter().flatten().map(|base| [Some(base), None]));
        let comparisons: Vec<_> = pairs
            .into_par_iter()
            .map(|pair| Comparison::of(pair, hot_thresholds, translations))
            .collect();

        let mut overlap = Self::default();
        comparisons.iter().for_each(|comparison| overlap.count(comparison));
        let sums = overlap.samples.sums;
        if let Some(side) = sums.iter().position(|&sum| sum == 0) {
            return Err(OverlapError::NoSamples(["base", "test"][side]));
        }
        for (comparison, (context, _)) in comparisons.iter().zip(records) {
            let Comparison { present: [matched, _], samples, totals, difference, .. } = *comparison;
            let weights = [0, 1].map(|side| ratio(samples.sums[side], sums[side]));
            let inner = if matched { (1.0 - difference / 2.0).max(0.0) } else { 0.0 };
            let similarity = inner * (1.0 - (weights[0] - weights[1]).abs());
            overlap.similarity += similarity * (weights[0] + weights[1]) / 2.0;
            let max_count = totals[1].max;
            overlap.details.push(FunctionOverlap {
                context,
                matched,
                similarity,
                weights,
                samples,
                max_count,
            });
        }
        Ok(overlap)
    }

    fn count(&mut self, function: &Comparison) {
        let Comparison { present, totals, thresholds, samples, hot_blocks, .. } = function;
        self.functions.add(*present, 1);
        self.hot_functions.add([0, 1].map(|s| present[s] && totals[s].max >= thresholds[s]), 1);
        self.samples.common += samples.common;
        self.hot_blocks.both += hot_blocks.both;
        for side in [0, 1] {
            self.samples.sums[side] += samples.sums[side];
            self.samples.unique[side] += samples.unique[side];
            self.hot_blocks.unique[side] += hot_blocks.unique[side];
        }
    }
}
