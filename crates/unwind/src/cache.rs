//! The rule for each address that has been met, failures included.

use crate::rule::{Position, Rule};
use crate::{AddressSpace, Code};

const FIRST_SLOTS: usize = 1 << 12;
/// 16 MiB. A table of this size starts afresh when it fills up.
const MAX_SLOTS: usize = 1 << 19;

#[derive(Clone)]
#[repr(align(32))]
struct Slot {
    /// The address, with the top bit set for a return address, or 0 if the slot is free.
    key: u64,
    generation: u64,
    rule: Rule,
}

/// Each frame waits for the look-up before it, so this probes the slots themselves: a hit takes one
/// load, where the standard table takes two in turn. At most a quarter of the slots are used.
pub(crate) struct RuleCache {
    slots: Box<[Slot]>,
    used: usize,
}

impl Default for RuleCache {
    fn default() -> Self {
        Self::with_slots(FIRST_SLOTS)
    }
}

impl RuleCache {
    fn with_slots(count: usize) -> Self {
        Self {
            slots: vec![Slot { key: 0, generation: 0, rule: Rule::Unknown }; count].into(),
            used: 0,
        }
    }

    /// `None` if there is no code at `pc`.
    #[inline]
    pub fn rule(
        &mut self,
        pc: u64,
        position: Position,
        generation: u64,
        space: &mut impl AddressSpace,
    ) -> Option<&Rule> {
        if pc as i64 <= 0 {
            return None;
        }
        let key = pc | u64::from(position == Position::InCall) << 63;
        let index = match self.find(key, generation) {
            Ok(index) => index,
            Err(_) => self.learn(key, generation, space.code_at(pc)?, position),
        };
        Some(&self.slots[index].rule)
    }

    /// The slot that holds the key, or else the free one in which it belongs.
    #[inline]
    fn find(&self, key: u64, generation: u64) -> Result<usize, usize> {
        let mut index =
            ((key ^ generation << 20).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        loop {
            index &= self.slots.len() - 1;
            match &self.slots[index] {
                slot if slot.key == key && slot.generation == generation => return Ok(index),
                slot if slot.key == 0 => return Err(index),
                _ => index += 1,
            }
        }
    }

    #[cold]
    fn learn(&mut self, key: u64, generation: u64, code: Code, position: Position) -> usize {
        let count = self.slots.len();
        if self.used == MAX_SLOTS / 4 {
            *self = Self::default();
        } else if self.used == count / 4 {
            // Other generations are of processes that have ended, or of code that has changed.
            let is_current = |slot: &Slot| slot.key != 0 && slot.generation == generation;
            let kept = self.slots.iter().filter(|slot| is_current(slot)).count();
            let count = if kept > count / 8 { 2 * count } else { count };
            let old = std::mem::replace(self, Self::with_slots(count));
            old.slots.into_iter().filter(is_current).for_each(|slot| _ = self.insert(slot));
        }
        let rule = match code {
            Code::File(file, offset) => file.rule(offset, position),
            Code::Generated => Rule::Generated,
        };
        self.insert(Slot { key, generation, rule })
    }

    fn insert(&mut self, slot: Slot) -> usize {
        let (Ok(index) | Err(index)) = self.find(slot.key, slot.generation);
        self.slots[index] = slot;
        self.used += 1;
        index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct CountsMisses(usize);

    impl AddressSpace for CountsMisses {
        fn generation(&self) -> u64 {
            0
        }

        fn read_word(&mut self, _: u64) -> Option<u64> {
            None
        }

        fn code_at(&mut self, _: u64) -> Option<Code> {
            self.0 += 1;
            Some(Code::Generated)
        }
    }

    #[test]
    fn a_stream_of_short_processes_does_not_grow_the_table() {
        let (mut cache, mut space) = (RuleCache::default(), CountsMisses(0));
        for generation in 0..1000 {
            for pc in (1..=100).chain(1..=100) {
                assert!(cache.rule(5 * pc, Position::InCall, generation, &mut space).is_some());
            }
        }
        assert_eq!((space.0, cache.slots.len()), (100_000, FIRST_SLOTS));
    }

    #[test]
    fn nothing_is_forgotten_until_the_limit() {
        let (mut cache, mut space, limit) = (RuleCache::default(), CountsMisses(0), MAX_SLOTS / 4);
        for pc in (1..=limit).chain(1..=limit + 1) {
            assert!(cache.rule(5 * pc as u64, Position::InCall, 0, &mut space).is_some());
        }
        assert_eq!((space.0, cache.slots.len()), (limit + 1, FIRST_SLOTS));
    }
}
