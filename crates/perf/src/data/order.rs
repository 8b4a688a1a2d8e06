//! Puts events in time order.
//!
//! perf empties the buffer of each CPU in turn and then marks the end of a round. Nothing in a
//! later round is older than the newest event of the round before the last.

use crate::event::Event;
use crate::machine::Machine;

/// Where rounds are not marked, or are very long, the older half is released at this size.
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Queue {
    waiting: Vec<(u64, Event)>,
    bytes: usize,
    newest: u64,
    newest_of_last_round: u64,
}

fn size(event: &Event) -> usize {
    size_of::<(u64, Event)>()
        + match event {
            Event::Sample(sample) => size_of_val(&*sample.stack) + size_of_val(&*sample.branches),
            Event::Map(map) => map.path.len(),
            _ => 0,
        }
}

impl Queue {
    /// An event without a time keeps its place.
    pub fn add(&mut self, time: Option<u64>, event: Event, machine: &mut Machine) {
        let time = time.filter(|&time| time != u64::MAX).unwrap_or(self.newest);
        self.newest = self.newest.max(time);
        self.bytes += size(&event);
        self.waiting.push((time, event));
        if self.bytes > MAX_BYTES {
            self.waiting.sort_by_key(|entry| entry.0);
            self.release(self.waiting[self.waiting.len() / 2].0, machine);
        }
    }

    pub fn end_round(&mut self, machine: &mut Machine) {
        self.release(self.newest_of_last_round, machine);
        self.newest_of_last_round = self.newest;
    }

    /// Applies the events up to the time `until`.
    pub fn release(&mut self, until: u64, machine: &mut Machine) {
        self.waiting.sort_by_key(|entry| entry.0);
        let due = self.waiting.partition_point(|entry| entry.0 <= until);
        for (_, event) in self.waiting.drain(..due) {
            self.bytes -= size(&event);
            machine.apply(&event);
        }
    }
}
