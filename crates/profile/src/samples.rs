//! The counts of one function, or of one inlined copy of it.

use std::{fmt, mem};

use crate::Name;

/// The deepest inlining that the readers accept.
pub const MAX_DEPTH: usize = 10_000;

/// Runs one level of a walk down the inlinees, on a new stack if this one is nearly full.
#[inline]
pub(crate) fn deeper<R>(level: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(64 << 10, 1 << 20, level)
}

/// A place in a function.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    /// Lines from the function's first line, modulo 65536; or a probe's index.
    pub offset: u32,
    /// Tells apart the blocks of one line.
    pub discriminator: u32,
}

impl Location {
    /// The location `offset.discriminator`.
    pub const fn new(offset: u32, discriminator: u32) -> Self {
        Self { offset, discriminator }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.discriminator {
            0 => write!(f, "{}", self.offset),
            discriminator => write!(f, "{}.{discriminator}", self.offset),
        }
    }
}

/// The bits of [`Samples::attributes`].
#[derive(Debug)]
pub struct Attributes;

impl Attributes {
    /// It was inlined in the profiled binary.
    pub const WAS_INLINED: u32 = 1;
    /// The pre-inliner chose it.
    pub const SHOULD_BE_INLINED: u32 = 2;
    /// It is also counted in the function's own profile.
    pub const DUPLICATED_INTO_BASE: u32 = 4;
}

/// How often a location ran. Zero means cold; a location with no line is unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line {
    /// Where.
    pub location: Location,
    /// How often.
    pub count: u64,
}

/// How often a location called a function, or loaded a vtable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Target {
    /// Where.
    pub location: Location,
    /// The callee or vtable.
    pub name: Name,
    /// How often.
    pub count: u64,
}

/// A function inlined into another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inlinee {
    /// The call site.
    pub location: Location,
    /// The callee.
    pub name: Name,
    /// Its counts at this site.
    pub samples: Samples,
}

/// The recursive link, whose derived operations would overflow the stack on deep nests.
#[derive(Debug, Default, Eq)]
pub(crate) struct Inlinees(pub Vec<Inlinee>);

impl Drop for Inlinees {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            deeper(|| self.0.clear());
        }
    }
}

impl Clone for Inlinees {
    fn clone(&self) -> Self {
        deeper(|| Self(self.0.clone()))
    }
}

impl PartialEq for Inlinees {
    fn eq(&self, other: &Self) -> bool {
        deeper(|| self.0 == other.0)
    }
}

/// The counts of a function or inlinee. Each list is sorted by location, then by [`Name`].
/// Additions saturate, and are quickest in ascending order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Samples {
    /// The weight of the whole function. Stored, not derived from the lines.
    pub total: u64,
    /// Calls to the function. No format stores this for an inlinee.
    pub head: u64,
    /// The checksum of its control flow in a probe-based profile, or 0.
    pub checksum: u64,
    /// A set of [`Attributes`].
    pub attributes: u32,
    pub(crate) lines: Vec<Line>,
    pub(crate) targets: Vec<Target>,
    pub(crate) vtables: Vec<Target>,
    pub(crate) inlinees: Inlinees,
}

/// An item of a sorted list, of which there is one per key.
pub(crate) trait Keyed {
    type Key: Ord + Copy;
    fn key(&self) -> Self::Key;
}

impl Keyed for Line {
    type Key = Location;
    #[inline]
    fn key(&self) -> Location {
        self.location
    }
}

impl Keyed for Target {
    type Key = (Location, Name);
    #[inline]
    fn key(&self) -> Self::Key {
        (self.location, self.name)
    }
}

impl Keyed for Inlinee {
    type Key = (Location, Name);
    #[inline]
    fn key(&self) -> Self::Key {
        (self.location, self.name)
    }
}

fn position<T: Keyed>(list: &[T], key: T::Key) -> Result<usize, usize> {
    list.binary_search_by_key(&key, T::key)
}

/// The item with the key of `empty`, which is inserted if there is none.
fn entry<T: Keyed>(list: &mut Vec<T>, empty: T) -> &mut T {
    let index = position(list, empty.key()).unwrap_or_else(|index| {
        // Most lists stay at one item, and would get room for four.
        list.reserve_exact(usize::from(list.is_empty()));
        list.insert(index, empty);
        index
    });
    &mut list[index]
}

fn targets_at(list: &[Target], location: Location) -> &[Target] {
    let rest = &list[list.partition_point(|target| target.location < location)..];
    &rest[..rest.partition_point(|target| target.location == location)]
}

impl Samples {
    /// The count of each location.
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    /// The calls that were not inlined. Each one's location has a line.
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// The vtables seen at virtual calls.
    pub fn vtables(&self) -> &[Target] {
        &self.vtables
    }

    /// The functions inlined directly into this one.
    pub fn inlinees(&self) -> &[Inlinee] {
        &self.inlinees.0
    }

    /// The count at `location`, if it is known.
    pub fn count(&self, location: Location) -> Option<u64> {
        position(&self.lines, location).ok().map(|index| self.lines[index].count)
    }

    /// The calls made at `location`.
    pub fn targets_at(&self, location: Location) -> &[Target] {
        targets_at(&self.targets, location)
    }

    /// The vtables seen at `location`.
    pub fn vtables_at(&self, location: Location) -> &[Target] {
        targets_at(&self.vtables, location)
    }

    /// The copy of `name` inlined at `location`.
    pub fn inlinee(&self, location: Location, name: Name) -> Option<&Self> {
        position(self.inlinees(), (location, name)).ok().map(|at| &self.inlinees()[at].samples)
    }

    /// The count at `location`, starting at 0.
    pub fn count_mut(&mut self, location: Location) -> &mut u64 {
        &mut entry(&mut self.lines, Line { location, count: 0 }).count
    }

    /// Adds to the count at `location`, but not to the total.
    pub fn add_count(&mut self, location: Location, count: u64) {
        let sum = self.count_mut(location);
        *sum = sum.saturating_add(count);
    }

    /// Sets the count of each line to 0. The total stays.
    pub fn clear_counts(&mut self) {
        self.lines.iter_mut().for_each(|line| line.count = 0);
    }

    /// Adds calls from `location` to `name`, and a line of 0 there if it has none.
    pub fn add_target(&mut self, location: Location, name: Name, count: u64) {
        self.count_mut(location);
        let target = entry(&mut self.targets, Target { location, name, count: 0 });
        target.count = target.count.saturating_add(count);
    }

    /// Adds loads of the vtable `name` at `location`.
    pub fn add_vtable(&mut self, location: Location, name: Name, count: u64) {
        let vtable = entry(&mut self.vtables, Target { location, name, count: 0 });
        vtable.count = vtable.count.saturating_add(count);
    }

    /// The copy of `name` inlined at `location`, starting empty.
    pub fn inlinee_mut(&mut self, location: Location, name: Name) -> &mut Self {
        let empty = Inlinee { location, name, samples: Self::default() };
        &mut entry(&mut self.inlinees.0, empty).samples
    }

    /// The direct inlinees, for changing their counts.
    pub fn inlinees_mut(&mut self) -> impl Iterator<Item = (Location, Name, &mut Self)> {
        self.inlinees.0.iter_mut().map(|callee| (callee.location, callee.name, &mut callee.samples))
    }

    /// Removes the direct inlinees for which `keep` is false. The total stays.
    pub fn retain_inlinees(&mut self, keep: impl FnMut(&Inlinee) -> bool) {
        self.inlinees.0.retain(keep);
    }

    /// Removes and returns the direct inlinees. The total stays.
    pub fn take_inlinees(&mut self) -> Vec<Inlinee> {
        mem::take(&mut self.inlinees.0)
    }

    /// Removes a call target and returns its count.
    pub fn remove_target(&mut self, location: Location, name: Name) -> Option<u64> {
        position(&self.targets, (location, name)).ok().map(|at| self.targets.remove(at).count)
    }

    /// Removes a line and its call targets.
    pub fn remove_line(&mut self, location: Location) {
        self.lines.retain(|line| line.location != location);
        self.targets.retain(|target| target.location != location);
    }

    /// Visits this and every inlinee below it, callers first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        for inlinee in self.inlinees() {
            deeper(|| inlinee.samples.walk(visit));
        }
    }

    /// Visits this and every inlinee below it, callees first, so that totals can be summed.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        for inlinee in &mut self.inlinees.0 {
            deeper(|| inlinee.samples.walk_mut(visit));
        }
        visit(self);
    }

    /// The largest count of any line, inlinees included.
    pub fn max_count(&self) -> u64 {
        let mut max = 0;
        self.walk(&mut |samples| max = samples.lines.iter().fold(max, |max, l| max.max(l.count)));
        max
    }

    /// How often the function was entered, as the compiler estimates it. The head is trusted only
    /// in a context-sensitive profile.
    pub fn entry_estimate(&self, context_sensitive: bool) -> u64 {
        if context_sensitive && self.head > 0 {
            return self.head;
        }
        let site = self.inlinees().first().map(|inlinee| inlinee.location);
        let count = match self.lines.first() {
            Some(line) if site.is_none_or(|site| line.location < site) => line.count,
            _ => (self.inlinees().iter())
                .take_while(|inlinee| Some(inlinee.location) == site)
                .map(|inlinee| deeper(|| inlinee.samples.entry_estimate(context_sensitive)))
                .fold(0, u64::saturating_add),
        };
        count.max(u64::from(self.total > 0))
    }

    /// Adds `other`, whose names are from the same table. Checksums are not compared.
    pub fn merge(&mut self, other: Self) {
        crate::add::Adder::default().add(self, other);
    }
}
