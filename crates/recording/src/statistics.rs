//! How a recording went. Every figure merges by addition.

use std::collections::BTreeMap;

/// The name of a total in [`Statistics`]. Files hold names, so a new one needs no new version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Counter(pub &'static str);

impl Counter {
    /// Traces taken.
    pub const BURSTS: Self = Self("bursts");
    /// Samples that were read from perf.
    pub const PERF_SAMPLES: Self = Self("perf_samples");
    /// Instructions in the traces.
    pub const INSTRUCTIONS: Self = Self("instructions");
    /// Taken branches in them.
    pub const TAKEN_BRANCHES: Self = Self("taken_branches");
    /// How long recording lasted.
    pub const WALL_NANOSECONDS: Self = Self("wall_nanoseconds");
    /// How long threads were held, summed over threads.
    pub const STOPPED_NANOSECONDS: Self = Self("stopped_nanoseconds");
    /// Call stacks taken.
    pub const STACKS: Self = Self("stacks");
    /// Those that reached their thread's first frame.
    pub const COMPLETE_STACKS: Self = Self("complete_stacks");
    /// Instructions that the real thread was stepped through.
    pub const VERIFIED_INSTRUCTIONS: Self = Self("verified_instructions");
    /// Bursts from which the real thread departed.
    pub const DIVERGENCES: Self = Self("divergences");
}

/// Durations, each rounded up to seven significant bits so that the table stays small.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Histogram(pub(crate) BTreeMap<u64, u64>);

impl Histogram {
    /// Counts `value` `times` times.
    pub fn add(&mut self, value: u64, times: u64) {
        let step = 1 << (u64::BITS - value.leading_zeros()).saturating_sub(7);
        let count =
            self.0.entry(value.checked_next_multiple_of(step).unwrap_or(u64::MAX)).or_default();
        *count = count.saturating_add(times);
    }

    /// The least value that `share` of all values do not exceed; 0 if there are none.
    pub fn quantile(&self, share: f64) -> u64 {
        let goal = self.0.values().map(|&count| count as f64).sum::<f64>() * share;
        let mut seen = 0.0;
        let reached = self.0.iter().find(|&(_, &count)| {
            seen += count as f64;
            seen >= goal
        });
        reached.map_or(0, |(&value, _)| value)
    }
}

/// Totals by name.
pub(crate) type Tally = BTreeMap<String, u64>;

/// Totals that describe the recording rather than the program.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Statistics {
    pub(crate) counters: Tally,
    pub(crate) burst_ends: Tally,
    pub(crate) skipped: Tally,
    /// The length of each pause, in microseconds.
    pub stop_microseconds: Histogram,
}

fn add(tally: &mut Tally, name: &str, amount: u64) {
    match tally.get_mut(name) {
        Some(total) => *total = total.saturating_add(amount),
        None => drop(tally.insert(name.to_owned(), amount)),
    }
}

impl Statistics {
    /// Adds to a counter.
    pub fn add(&mut self, counter: Counter, amount: u64) {
        add(&mut self.counters, counter.0, amount);
    }

    /// A counter, if anything was ever added to it, even 0.
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.counters.get(counter.0).copied()
    }

    /// Counts a burst that ended for `reason`.
    pub fn add_burst_end(&mut self, reason: &str) {
        add(&mut self.burst_ends, reason, 1);
    }

    /// How many bursts ended for each reason.
    pub fn burst_ends(&self) -> &BTreeMap<String, u64> {
        &self.burst_ends
    }

    /// Counts a sample that was due but not taken.
    pub fn add_skipped(&mut self, reason: &str) {
        add(&mut self.skipped, reason, 1);
    }

    /// How many samples were not taken, for each reason.
    pub fn skipped(&self) -> &BTreeMap<String, u64> {
        &self.skipped
    }

    pub(crate) fn tallies(&self) -> [&Tally; 3] {
        [&self.counters, &self.burst_ends, &self.skipped]
    }

    pub(crate) fn tallies_mut(&mut self) -> [&mut Tally; 3] {
        [&mut self.counters, &mut self.burst_ends, &mut self.skipped]
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (ours, theirs) in self.tallies_mut().into_iter().zip(other.tallies()) {
            theirs.iter().for_each(|(name, &amount)| add(ours, name, amount));
        }
        for (&value, &times) in &other.stop_microseconds.0 {
            self.stop_microseconds.add(value, times);
        }
    }
}
