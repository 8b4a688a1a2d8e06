//! Chooses roots while the program runs.
//!
//! For a while, calls outside roots are watched: how often each function returns, and how many calls
//! are made under it. Those that pass both bars become roots. One that is called under another is an
//! ordinary callee there, so the outermost win. This needs no thread, unwinder or exported symbols.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::memory::Word;
use crate::node::{Key, Node};
use crate::process::{Collector, Process};
use crate::system;
use crate::table::Table;

const MIN_RETURNS: u64 = 8;
/// A root has at least one in this many of all watched calls under it.
const MIN_SHARE: u64 = 100;
/// The deadline while a thread is choosing.
const CHOOSING: u64 = u64::MAX;

pub struct Detector {
    /// When watching ends, or 0.
    deadline: Word,
    /// The sum of the threads' notes.
    notes: Table,
    calls: Word,
}

/// What is known of one function, kept as the counters of a node.
struct Notes {
    returns: &'static Word,
    calls_under: &'static Word,
    /// The stack pointer of its outermost running activation, or 0.
    stack: &'static Word,
    /// The thread's number of calls when that was entered.
    entered_at: &'static Word,
}

impl Notes {
    fn of(node: &Node) -> Option<Self> {
        let [returns, calls_under, stack, entered_at] = node.counters() else { return None };
        Some(Self { returns, calls_under, stack, entered_at })
    }

    fn find_or_insert(table: &Table, process: &Process, guid: u64) -> Option<Self> {
        Self::of(table.find_or_insert(&process.arena, Key::new(guid, 4, 0), 0)?)
    }
}

impl Detector {
    #[inline]
    pub fn is_watching(&self) -> bool {
        self.deadline.0.load(Acquire) != 0
    }

    /// Whether the function was chosen, once watching is over.
    pub fn chose(&self, guid: u64) -> bool {
        self.notes.find_guid(guid).and_then(Notes::of).is_some_and(|notes| {
            notes.returns.get() >= MIN_RETURNS
                && notes.calls_under.get() >= self.calls.get() / MIN_SHARE
        })
    }
}

pub fn start(process: &Process, seconds: u32) {
    process.detector.deadline.set(system::now() + u64::from(seconds) * 1_000_000_000);
}

/// Ends watching, if it is going on.
pub fn finish(process: &Process) {
    let Detector { deadline, notes: sums, calls } = &process.detector;
    let claim = |time| (time != 0 && time != CHOOSING).then_some(CHOOSING);
    if deadline.0.fetch_update(AcqRel, Relaxed, claim).is_err() {
        return;
    }
    sums.clear();
    calls.set(process.collectors().map(|collector| collector.watched_calls.get()).sum());
    for node in process.collectors().flat_map(|collector| collector.watched.list.nodes()) {
        if let Some(notes) = Notes::of(node)
            && let Some(sum) = Notes::find_or_insert(sums, process, node.key().guid)
        {
            sum.returns.add(notes.returns.get());
            sum.calls_under.add(notes.calls_under.get());
        }
    }
    deadline.0.store(0, Release);
}

pub fn enter(process: &Process, collector: &Collector, guid: u64, stack: u64) {
    if let Some(notes) = Notes::find_or_insert(&collector.watched, process, guid)
        && stack >= notes.stack.get()
    {
        notes.stack.set(stack);
        notes.entered_at.set(collector.watched_calls.get());
    }
    collector.watched_calls.add(1);
    if system::now() >= process.detector.deadline.get() {
        finish(process);
    }
}

pub fn leave(collector: &Collector, guid: u64, stack: u64) {
    if let Some(notes) = collector.watched.find_guid(guid).and_then(Notes::of)
        && (1..=stack).contains(&notes.stack.get())
    {
        notes.stack.set(0);
        notes.returns.add(1);
        notes.calls_under.add(collector.watched_calls.get().wrapping_sub(notes.entered_at.get()));
    }
}
