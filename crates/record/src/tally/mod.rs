//! Counts traces, by calling context.
//!
//! Counts are first kept by the engine's segment numbers, at one look-up for each taken branch.
//! They become ranges and branches of files only when they are handed over.

mod callers;
mod places;

use std::time::Duration;

use runahead_engine::{Exit, Step, Trace};
use runahead_recording::{Branch, ContextId, Counter, Range, Recording, Statistics};
use runahead_unwind::Stack;
use rustc_hash::FxHashMap;

use crate::space::Space;
use callers::{Folder, ShadowStack};
use places::Places;

/// A lane hands its counts over when it has this many.
const MAX_RUNS: usize = 80_000;
const NO_SEGMENT: u32 = u32::MAX;

/// Where a burst starts, and what it stands for.
pub struct Start<'a> {
    pub pc: u64,
    pub stack: Stack<'a>,
    /// The CPU time.
    pub time: Duration,
}

/// Segments that ran with no taken branch between them, and the one that came next.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Run {
    context: ContextId,
    first: u32,
    last: u32,
    next: u32,
}

impl std::hash::Hash for Run {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.context.0) << 32 | u64::from(self.first));
        state.write_u64(u64::from(self.last) << 32 | u64::from(self.next));
    }
}

struct Counted {
    count: u64,
    /// The context of the next segment, if the branch is a call or may be a tail call.
    callee: Option<ContextId>,
}

/// About how long the thread itself takes for a burst.
///
/// Bursts start by time, so slow code gets more of them than its share of instructions. Dividing by
/// this evens that out. The terms were fitted to callgrind's counts; the time that the translation
/// took fits worse than no correction at all.
fn native_nanoseconds(trace: &Trace<'_>, instructions: u64) -> f64 {
    let (steps, pages) = (trace.steps.len() as f64, trace.pages as f64);
    2000.0 + 0.5 * steps + 0.1 * instructions as f64 + 230.0 * pages
}

#[derive(Default)]
pub struct Tally {
    recording: Recording,
    runs: FxHashMap<Run, Counted>,
    places: Places,
    epoch: u64,
    folder: Folder,
    shadow: ShadowStack,
    random: fastrand::Rng,
}

impl Tally {
    pub fn statistics(&mut self) -> &mut Statistics {
        &mut self.recording.statistics
    }

    pub fn size(&self) -> usize {
        self.runs.len() + self.recording.ranges.iter().len() + self.recording.contexts.id_limit()
    }

    pub fn is_full(&self) -> bool {
        self.size() > MAX_RUNS
    }

    /// Counts a burst, unless its code cannot be found any more.
    pub fn add(
        &mut self,
        start: &Start<'_>,
        trace: &Trace<'_>,
        space: &mut Space<'_>,
    ) -> Option<()> {
        if std::mem::replace(&mut self.epoch, trace.epoch) != trace.epoch {
            self.resolve_runs();
            self.places.forget_segments();
        }
        let Self { recording, runs, places, folder, shadow, .. } = self;
        places.add_segments(trace.segments, space, &mut recording.modules);
        let leaf = places.at(start.pc, space, &mut recording.modules)?;
        shadow.start(&start.stack, |context, address| {
            let inside = places.at(address - 1, space, &mut recording.modules)?;
            Some(folder.call(&mut recording.contexts, places, context, inside, 1, false))
        });
        recording.time.add(shadow.context, leaf, start.time.as_nanos() as u64);

        let segment = |step: &Step| &trace.segments[step.segment as usize];
        let instructions =
            trace.steps.iter().map(|step| u64::from(segment(step).instructions)).sum();
        let repeats = start.time.as_nanos() as f64 / native_nanoseconds(trace, instructions);
        // Rounding at random keeps small weights unbiased.
        let weight = ((repeats + self.random.f64()) as u64).max(1);
        let mut branches = 0;
        let mut first = NO_SEGMENT;
        for (index, step) in trace.steps.iter().enumerate() {
            let segment = segment(step);
            if first == NO_SEGMENT {
                first = step.segment;
            }
            let next = trace.steps.get(index + 1).map_or(NO_SEGMENT, |next| next.segment);
            if segment.exit == Exit::FallThrough && next != NO_SEGMENT {
                continue;
            }
            branches += u64::from(next != NO_SEGMENT);
            let context = shadow.context;
            let run = Run { context, first, last: step.segment, next };
            let counted = runs.entry(run).or_insert_with(|| {
                let is_tail_call = matches!(segment.exit, Exit::Jump | Exit::IndirectJump)
                    && places.may_be_tail_call(run.last, next);
                let from = places
                    .of_segment(run.last)
                    .filter(|_| segment.exit == Exit::Call || is_tail_call);
                let callee = from.map(|from| {
                    let length = segment.end - segment.last;
                    folder.call(
                        &mut recording.contexts,
                        places,
                        context,
                        from.last,
                        length,
                        is_tail_call,
                    )
                });
                Counted { count: 0, callee }
            });
            counted.count += weight;
            shadow.follow(segment.exit, step.sp, counted.callee);
            first = NO_SEGMENT;
        }
        let statistics = &mut recording.statistics;
        statistics.add_burst_end(trace.end.name());
        for (counter, amount) in [
            (Counter::BURSTS, 1),
            (Counter::INSTRUCTIONS, instructions),
            (Counter::TAKEN_BRANCHES, branches),
            (Counter::STACKS, 1),
            (Counter::COMPLETE_STACKS, start.stack.is_complete().into()),
        ] {
            statistics.add(counter, amount);
        }
        Some(())
    }

    /// All that was counted since the last call.
    pub fn take(&mut self) -> Recording {
        self.resolve_runs();
        self.folder = Folder::default();
        let modules = self.recording.modules.clone();
        std::mem::replace(&mut self.recording, Recording { modules, ..Recording::default() })
    }

    fn resolve_runs(&mut self) {
        for (run, Counted { count, .. }) in self.runs.drain() {
            let [first, last, next] =
                [run.first, run.last, run.next].map(|id| self.places.of_segment(id));
            let (Some(first), Some(last)) =
                (first.map(|first| first.first), last.map(|last| last.last))
            else {
                continue;
            };
            if first.module == last.module && first.offset <= last.offset {
                let range = Range { module: first.module, first: first.offset, last: last.offset };
                self.recording.ranges.add(run.context, range, count);
            }
            if let Some(next) = next {
                self.recording.branches.add(
                    run.context,
                    Branch { from: last, to: next.first },
                    count,
                );
            }
        }
    }
}
