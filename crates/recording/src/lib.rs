//! A recording: how often each range of code ran and each branch was taken, by calling context.
//!
//! Code is named by module and file offset, so recordings are written and merged without their
//! binaries. The file is described in `docs/recording-format.md`.

mod context;
mod file;
pub mod kernel;
mod merge;
mod module;
mod overlap;
mod rows;
mod statistics;
mod sum;

use rustc_hash::FxHashMap;

pub use context::{ContextId, Contexts, Frame};
pub use file::{MAGIC, ReadError};
pub use module::{FileOffset, Identity, LinkedAddress, Location, Module, ModuleId, Modules};
pub use overlap::Overlap;
pub use rows::Rows;
pub use statistics::{Counter, Histogram, Statistics};
pub use sum::Sum;

/// Instructions that ran in sequence, with no taken branch between them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Range {
    /// The file that holds them.
    pub module: ModuleId,
    /// The start of the first instruction.
    pub first: FileOffset,
    /// The start of the last instruction.
    pub last: FileOffset,
}

/// A taken jump, call or return.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Branch {
    /// The branch instruction.
    pub from: Location,
    /// Its target.
    pub to: Location,
}

/// A count for each `T` in each calling context.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Counts<T: Eq + std::hash::Hash>(FxHashMap<(ContextId, T), u64>);

impl<T: Copy + Eq + std::hash::Hash> Counts<T> {
    /// Adds to a count, saturating.
    #[inline]
    pub fn add(&mut self, context: ContextId, item: T, count: u64) {
        let total = self.0.entry((context, item)).or_default();
        *total = total.saturating_add(count);
    }

    /// Every count, in no particular order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (ContextId, T, u64)> + '_ {
        self.0.iter().map(|(&(context, item), &count)| (context, item, count))
    }

    /// Whether nothing was counted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T: Eq + std::hash::Hash> Default for Counts<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

/// Everything learned from one or more runs.
///
/// Each burst is weighted by the CPU time that it stands for, so range and branch counts are in
/// proportion to executions over the whole run, and recordings merge by plain addition.
#[derive(Debug, Clone, Default)]
pub struct Recording {
    /// The files that code was mapped from.
    pub modules: Modules,
    /// The tree of callers.
    pub contexts: Contexts,
    /// Executions of each range, under the callers of the function that holds it.
    pub ranges: Counts<Range>,
    /// Executions of each taken branch, under the callers of the function that it leaves from.
    pub branches: Counts<Branch>,
    /// Nanoseconds of CPU time, at the places where threads were stopped.
    pub time: Counts<Location>,
    /// How the recording went. These are not weighted.
    pub statistics: Statistics,
}

impl Recording {
    /// The modules in which code ran, each with its share of all counted ranges, largest first.
    /// Without ranges, the share is of the time.
    pub fn module_shares(&self) -> Vec<(&Module, f64)> {
        let mut shares: Vec<_> = self.modules.iter().map(|(_, module)| (module, 0.0)).collect();
        for (_, range, count) in self.ranges.iter() {
            shares[range.module.0 as usize].1 += count as f64;
        }
        for (_, place, time) in self.time.iter().filter(|_| self.ranges.is_empty()) {
            shares[place.module.0 as usize].1 += time as f64;
        }
        let total: f64 = shares.iter().map(|share| share.1).sum();
        shares.retain(|share| share.1 > 0.0);
        shares.iter_mut().for_each(|share| share.1 /= total);
        shares.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        shares
    }
}
