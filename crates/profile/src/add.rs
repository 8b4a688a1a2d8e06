//! Adding samples together, and restoring the order of their lists.

use std::mem;

use crate::samples::{Keyed, deeper};
use crate::{Inlinee, Line, Name, Samples, Target};

/// Saturating arithmetic on samples.
#[derive(Debug, Default)]
pub(crate) struct Adder {
    /// Whether any result was clamped.
    pub saturated: bool,
    /// Keep inlinees that differ in checksum side by side, for the caller to choose between.
    pub separate_checksums: bool,
}

/// An item that takes in another with the same identity.
trait Addable: Keyed + Sized {
    /// With the key, what makes two items the same.
    fn variant(&self, _: &Adder) -> u64 {
        0
    }
    fn add(&mut self, other: &mut Self, adder: &mut Adder);
    /// Like `add`, but may leave lists to be sorted.
    fn append(&mut self, other: &mut Self, adder: &mut Adder) {
        self.add(other, adder);
    }
}

impl Addable for Line {
    fn add(&mut self, other: &mut Self, adder: &mut Adder) {
        adder.sum(&mut self.count, other.count);
    }
}

impl Addable for Target {
    fn add(&mut self, other: &mut Self, adder: &mut Adder) {
        adder.sum(&mut self.count, other.count);
    }
}

impl Addable for Inlinee {
    fn variant(&self, adder: &Adder) -> u64 {
        if adder.separate_checksums { self.samples.checksum } else { 0 }
    }

    fn add(&mut self, other: &mut Self, adder: &mut Adder) {
        deeper(|| adder.add(&mut self.samples, mem::take(&mut other.samples)));
    }

    fn append(&mut self, other: &mut Self, adder: &mut Adder) {
        adder.append(&mut self.samples, mem::take(&mut other.samples));
    }
}

impl Adder {
    #[inline]
    fn sum(&mut self, sum: &mut u64, count: u64) {
        self.saturated |= sum.checked_add(count).is_none();
        *sum = sum.saturating_add(count);
    }

    #[inline]
    fn identity<T: Addable>(&self, item: &T) -> (T::Key, u64) {
        (item.key(), item.variant(self))
    }

    fn add_numbers(&mut self, into: &mut Samples, other: &Samples) {
        self.sum(&mut into.total, other.total);
        self.sum(&mut into.head, other.head);
        if into.checksum == 0 {
            into.checksum = other.checksum;
        }
        // Unlike LLVM's "first one wins", this does not depend on the order of the inputs.
        into.attributes |= other.attributes;
    }

    pub fn add(&mut self, into: &mut Samples, mut other: Samples) {
        self.add_numbers(into, &other);
        let inlinees = other.take_inlinees();
        self.add_list(&mut into.lines, other.lines);
        self.add_list(&mut into.targets, other.targets);
        self.add_list(&mut into.vtables, other.vtables);
        self.add_list(&mut into.inlinees.0, inlinees);
    }

    /// Adds any number of records, in time that follows their joint size.
    pub fn add_all(&mut self, into: &mut Samples, others: impl IntoIterator<Item = Samples>) {
        let mut others = others.into_iter().peekable();
        let Some(mut sum) = others.next() else { return };
        if others.peek().is_some() {
            others.for_each(|other| self.append(&mut sum, other));
            self.sort(&mut sum);
        }
        self.add(into, sum);
    }

    fn append(&mut self, into: &mut Samples, mut other: Samples) {
        self.add_numbers(into, &other);
        into.lines.append(&mut other.lines);
        into.targets.append(&mut other.targets);
        into.vtables.append(&mut other.vtables);
        into.inlinees.0.append(&mut other.inlinees.0);
    }

    /// Sorts every list at every depth, and adds up repeats.
    pub fn sort(&mut self, samples: &mut Samples) {
        self.sort_list(&mut samples.lines);
        self.sort_list(&mut samples.targets);
        self.sort_list(&mut samples.vtables);
        self.sort_list(&mut samples.inlinees.0);
        for inlinee in &mut samples.inlinees.0 {
            deeper(|| self.sort(&mut inlinee.samples));
        }
    }

    fn add_list<T: Addable>(&mut self, into: &mut Vec<T>, mut other: Vec<T>) {
        if into.is_empty() {
            *into = other;
            return;
        }
        // Profiles of one program mostly have the same keys, which are added in place.
        let mut at = 0;
        other.retain_mut(|item| {
            let identity = self.identity(item);
            while into.get(at).is_some_and(|old| self.identity(old) < identity) {
                at += 1;
            }
            let known = into.get_mut(at).filter(|old| self.identity(*old) == identity);
            known.map(|old| old.add(item, self)).is_none()
        });
        if !other.is_empty() {
            into.reserve_exact(other.len());
            into.append(&mut other);
            into.sort_by_key(|item| self.identity(item));
        }
    }

    fn sort_list<T: Addable>(&mut self, list: &mut Vec<T>) {
        if list.is_sorted_by(|a, b| self.identity(a) < self.identity(b)) {
            return;
        }
        list.sort_by_key(|item| self.identity(item));
        list.dedup_by(|item, kept| {
            let same = self.identity(item) == self.identity(kept);
            if same {
                kept.append(item, self);
            }
            same
        });
        list.shrink_to_fit();
    }

    /// Renames, weights and masks samples whose lists may be in any order and hold repeats.
    pub fn adopt(
        &mut self,
        samples: &mut Samples,
        weight: u64,
        discriminator_mask: u32,
        rename: impl Fn(Name) -> Name,
    ) {
        let mut saturated = false;
        let mut weigh = |count: &mut u64| {
            saturated |= count.checked_mul(weight).is_none();
            *count = count.saturating_mul(weight);
        };
        samples.walk_mut(&mut |samples| {
            weigh(&mut samples.total);
            weigh(&mut samples.head);
            for line in &mut samples.lines {
                line.location.discriminator &= discriminator_mask;
                weigh(&mut line.count);
            }
            for target in samples.targets.iter_mut().chain(&mut samples.vtables) {
                target.location.discriminator &= discriminator_mask;
                target.name = rename(target.name);
                weigh(&mut target.count);
            }
            for inlinee in &mut samples.inlinees.0 {
                inlinee.location.discriminator &= discriminator_mask;
                inlinee.name = rename(inlinee.name);
            }
        });
        self.saturated |= saturated;
        self.sort(samples);
    }
}
