//! What a report adds up.

use std::ops::{AddAssign, Index, IndexMut};

/// A way to weigh code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    /// Nanoseconds of CPU time, at the places where threads were stopped.
    Time,
    /// Executed instructions in a recording's own scale, or the counts of a compiler's profile.
    Count,
}

/// An amount of each [`Measure`]. Sums saturate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Weights([u64; 2]);

impl Weights {
    pub(crate) fn of(measure: Measure, amount: u64) -> Self {
        let mut weights = Self::default();
        weights[measure] = amount;
        weights
    }

    pub(crate) fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// Its share of `whole` in one measure.
    pub(crate) fn share(self, whole: Self, measure: Measure) -> f64 {
        self[measure] as f64 / whole[measure].max(1) as f64
    }

    /// The sum of its shares of `whole`, which ranks code that is hot in either measure.
    pub(crate) fn heat(self, whole: Self) -> f64 {
        self.share(whole, Measure::Time) + self.share(whole, Measure::Count)
    }
}

impl AddAssign for Weights {
    fn add_assign(&mut self, other: Self) {
        self.0 = [0, 1].map(|index| self.0[index].saturating_add(other.0[index]));
    }
}

impl Index<Measure> for Weights {
    type Output = u64;

    fn index(&self, measure: Measure) -> &u64 {
        &self.0[measure as usize]
    }
}

impl IndexMut<Measure> for Weights {
    fn index_mut(&mut self, measure: Measure) -> &mut u64 {
        &mut self.0[measure as usize]
    }
}

/// Adds to a count, saturating.
pub(crate) fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}
