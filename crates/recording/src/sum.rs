//! Adding up thousands of recordings.
//!
//! A file lists each context's counts in order, and so does the sum. Adding is then a walk along
//! two short arrays, where a hash table would miss the cache for every count.

use std::hash::Hash;
use std::sync::{Mutex, MutexGuard};

use crate::Statistics;
use crate::merge::{Import, Renumber};
use crate::rows::Row;
use crate::{Branch, ContextId, Contexts, Counts, Location, Modules, Range, Recording, Rows};

/// A running sum that many threads can add to. It comes to the same as [`Recording::merge`], and
/// its memory follows the result.
#[derive(Debug, Default)]
pub struct Sum {
    names: Mutex<(Modules, Contexts, Statistics)>,
    ranges: Mutex<Table<Range>>,
    branches: Mutex<Table<Branch>>,
    time: Mutex<Table<Location>>,
}

impl Sum {
    /// Adds a recording, with its counts multiplied by `weight`.
    pub fn add(&self, rows: &Rows, weight: u64) {
        let import = {
            let (modules, contexts, statistics) = &mut *lock(&self.names);
            statistics.merge(&rows.statistics);
            rows.import((modules, contexts), weight)
        };
        lock(&self.ranges).add(&rows.ranges, &import);
        lock(&self.branches).add(&rows.branches, &import);
        lock(&self.time).add(&rows.time, &import);
    }

    /// The result.
    pub fn finish(self) -> Recording {
        let (modules, contexts, statistics) = std::mem::take(&mut *lock(&self.names));
        let (ranges, branches) = (lock(&self.ranges).drain(), lock(&self.branches).drain());
        let time = lock(&self.time).drain();
        Recording { modules, contexts, ranges, branches, time, statistics }
    }
}

fn lock<T>(part: &Mutex<T>) -> MutexGuard<'_, T> {
    part.lock().expect("adding does not panic")
}

/// The counts of each context, by its id.
#[derive(Debug)]
struct Table<T>(Vec<List<T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Renumber + Ord + Hash> Table<T> {
    fn add(&mut self, rows: &[Row<T>], import: &Import) {
        for group in rows.chunk_by(|a, b| a.0 == b.0) {
            let context = import.row(group[0]).0.0 as usize;
            if self.0.len() <= context {
                self.0.resize_with(context + 1, || List { counts: Vec::new(), sorted: 0 });
            }
            self.0[context].add(group.iter().map(|&row| import.row(row)));
        }
    }

    fn drain(&mut self) -> Counts<T> {
        let mut counts = Counts::default();
        counts.0.reserve(self.0.iter().map(|list| list.counts.len()).sum());
        for (id, list) in (0..).zip(self.0.drain(..)) {
            counts.extend(list.counts.iter().map(|&(item, count)| (ContextId(id), item, count)));
        }
        counts
    }
}

/// The first `sorted` counts are in order. Newer ones follow, and may repeat each other.
#[derive(Debug)]
struct List<T> {
    counts: Vec<(T, u64)>,
    sorted: usize,
}

impl<T: Copy + Ord> List<T> {
    fn add(&mut self, rows: impl Iterator<Item = Row<T>>) {
        let mut next = 0;
        for (_, item, count) in rows {
            let sorted = &mut self.counts[..self.sorted];
            match search(sorted, next, item) {
                Ok(index) => {
                    sorted[index].1 = sorted[index].1.saturating_add(count);
                    next = index + 1;
                }
                Err(index) => {
                    self.counts.push((item, count));
                    next = index;
                }
            }
        }
        // Sorting only after growth by a fixed share keeps the cost of a new count constant.
        if self.counts.len() > self.sorted + self.sorted / 8 {
            self.sort();
        }
    }

    fn sort(&mut self) {
        self.counts.sort_by_key(|count| count.0);
        self.counts.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            if is_same {
                kept.1 = kept.1.saturating_add(later.1);
            }
            is_same
        });
        self.counts.shrink_to_fit();
        self.sorted = self.counts.len();
    }
}

/// A binary search that first tries the few places from `guess` on.
#[inline]
fn search<T: Copy + Ord>(sorted: &[(T, u64)], guess: usize, item: T) -> Result<usize, usize> {
    match sorted[guess..].iter().take(8).position(|count| count.0 == item) {
        Some(steps) => Ok(guess + steps),
        None => sorted.binary_search_by_key(&item, |count| count.0),
    }
}
