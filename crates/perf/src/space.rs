//! The code that is mapped into one process.

use std::collections::BTreeMap;

/// Addresses that show a part of one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Region {
    pub start: u64,
    pub end: u64,
    /// An address minus its file offset, wrapping.
    pub bias: u64,
    pub file: u32,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Space(BTreeMap<u64, Region>);

impl Space {
    /// A new mapping hides whatever it overlaps.
    pub fn map(&mut self, new: Region) {
        if new.start >= new.end {
            return;
        }
        let before_end = self.0.range(..new.end).rev().map(|(_, &old)| old);
        let hidden: Vec<_> = before_end.take_while(|old| old.end > new.start).collect();
        for old in hidden {
            self.0.remove(&old.start);
            let remains = [Region { end: new.start, ..old }, Region { start: new.end, ..old }];
            self.0.extend(remains.into_iter().filter(|r| r.start < r.end).map(|r| (r.start, r)));
        }
        self.0.insert(new.start, new);
    }

    pub fn find(&self, address: u64) -> Option<Region> {
        self.0.range(..=address).next_back().map(|(_, &r)| r).filter(|region| address < region.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn the_latest_mapping_of_an_address_wins(
            spans in prop::collection::vec((0..30u64, 0..30u64), 0..10),
        ) {
            let mut space = Space::default();
            for (file, &(start, end)) in (0..).zip(&spans) {
                space.map(Region { start, end, bias: 0, file });
            }
            for address in 0..30 {
                let latest = spans.iter().rposition(|&(start, end)| (start..end).contains(&address));
                prop_assert_eq!(space.find(address).map(|region| region.file as usize), latest);
            }
        }
    }
}
