//! Counts traces, by calling context.
//!
//! Counts are first kept by the engine's segment numbers, at one look-up for each taken branch.
//! They become ranges and branches of files only when they are handed over.

mod callers;
mod places;
mod prune;

use std::sync::Mutex;
use std::time::Duration;

use runahead_engine::{Exit, Trace};
use runahead_recording::{Branch, ContextId, Counter, Range, Recording, Statistics};
use runahead_unwind::Stack;
use rustc_hash::FxHashMap;

use crate::space::Space;
use callers::{Folder, ShadowStack};
use places::Places;

/// A lane hands its counts over when it has this many.
const MAX_RUNS: usize = 100_000;
const NO_SEGMENT: u32 = u32::MAX;

/// Where a burst starts, and what it stands for.
pub struct Start<'a> {
    pub pc: u64,
    pub stack: Stack<'a>,
    /// The CPU time.
    pub time: Duration,
    /// How often each step counts.
    pub repeats: f64,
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

    pub fn dump(&self, trace: &Trace<'_>) {
        use std::io::Write;
        let Ok(path) = std::env::var("DUMP") else { return };
        let mut counts = FxHashMap::<u32, u32>::default();
        let mut tables = [FxHashMap::<u64, u32>::default(), FxHashMap::default()];
        let (mut h, mut miss, mut ind) = (0u64, [0; 2], 0);
        for s in trace.steps {
            *counts.entry(s.segment).or_default() += 1;
            ind += u32::from(trace.segments[s.segment as usize].exit == Exit::IndirectJump);
            let a = tables[0].insert(h & 0xffff, s.segment);
            let b = tables[1].insert(h, s.segment);
            miss[0] += u32::from(a.is_some_and(|a| a != s.segment));
            miss[1] += u32::from(b.or(a).is_some_and(|a| a != s.segment));
            h = h << 4 ^ u64::from(s.segment).wrapping_mul(0x9e3779b97f4a7c15) >> 56;
        }
        let mut out = format!("{} {} {} {} {}", trace.steps.len(), counts.len(), ind, miss[0], miss[1]);
        for (s, c) in counts { if let Some(p) = self.places.of_segment(s) { if self.recording.modules[p.first.module].path.starts_with("/tmp") { out += &format!(" {} {} {c}", p.first.offset.0, p.last.offset.0); } } }
        writeln!(std::fs::File::options().append(true).create(true).open(path).unwrap(), "{out}").unwrap();
    }

    pub fn is_full(&self) -> bool {
        self.runs.len() + self.recording.ranges.iter().len() + self.recording.contexts.id_limit()
            > MAX_RUNS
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

        // Rounding at random keeps small weights unbiased.
        let weight = ((start.repeats + self.random.f64()) as u64).max(1);
        let (mut instructions, mut branches) = (0, 0);
        let mut first = NO_SEGMENT;
        for (index, step) in trace.steps.iter().enumerate() {
            let segment = &trace.segments[step.segment as usize];
            instructions += u64::from(segment.instructions);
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

    /// Moves all that was counted to `total`, and keeps that within its bound.
    pub fn hand_over(&mut self, total: &Mutex<Recording>) {
        self.resolve_runs();
        let modules = self.recording.modules.clone();
        let own =
            std::mem::replace(&mut self.recording, Recording { modules, ..Recording::default() });
        self.folder = Folder::default();
        let mut total = total.lock().expect("merging does not panic");
        if total.contexts.id_limit() == Recording::default().contexts.id_limit()
            && total.time.is_empty()
        {
            // Adding the smaller to the larger is quicker.
            let skipped = std::mem::replace(&mut *total, own);
            total.merge(&skipped, 1);
        } else {
            total.merge(&own, 1);
        }
        prune::bound(&mut total);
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
