//! The sum of what the lanes have counted. It is bounded, since the contexts of a large program
//! would grow for as long as it runs.

use std::thread::JoinHandle;
use std::time::Duration;

use runahead_recording::{ContextId, Recording};
use runahead_tracer::scheduling::thread_cpu_time;

/// The most counts that are kept with their callers. They take about 25 MiB.
const MAX_COUNTS: usize = 250_000;

/// Adds on a thread of its own, since that takes longer than a gap between samples.
#[derive(Default)]
pub struct Total(Option<JoinHandle<(Recording, Duration)>>);

impl Total {
    /// Gives the CPU time that the previous addition took.
    pub fn add(&mut self, counts: Recording) -> Duration {
        let (sum, cpu) = self.finish();
        self.0 = Some(std::thread::spawn(|| {
            let mut sum = plus(sum, counts);
            bound_to(&mut sum, MAX_COUNTS);
            (sum, thread_cpu_time())
        }));
        cpu
    }

    /// The sum with `rest` added. This is then empty again.
    pub fn take(&mut self, rest: impl IntoIterator<Item = Recording>) -> Recording {
        rest.into_iter().fold(self.finish().0, plus)
    }

    fn finish(&mut self) -> (Recording, Duration) {
        self.0
            .take()
            .map(|thread| thread.join().expect("adding does not panic"))
            .unwrap_or_default()
    }
}

fn plus(mut larger: Recording, mut smaller: Recording) -> Recording {
    if larger.ranges.iter().len() < smaller.ranges.iter().len() {
        std::mem::swap(&mut larger, &mut smaller);
    }
    larger.merge(&smaller, 1);
    larger
}

/// Halves a recording that is too large, by forgetting the callers of its coldest contexts.
fn bound_to(recording: &mut Recording, limit: usize) {
    let Recording { contexts, ranges, branches, time, .. } = &*recording;
    let mut sizes = vec![1; contexts.id_limit()];
    let mut heat = vec![0_u64; contexts.id_limit()];
    for (context, _, count) in ranges.iter() {
        heat[context.0 as usize] = heat[context.0 as usize].saturating_add(count);
    }
    // A context counts by its share of the time too, so that the stacks of samples stay whole.
    let sum = |counts: &mut dyn Iterator<Item = u64>| counts.map(|count| count as f64).sum::<f64>();
    let scale = sum(&mut heat.iter().copied()) / sum(&mut time.iter().map(|count| count.2));
    for (context, _, count) in time.iter() {
        let heat = &mut heat[context.0 as usize];
        *heat = heat.saturating_add((count as f64 * scale) as u64);
    }
    let owners = ranges.iter().map(|count| count.0).chain(branches.iter().map(|count| count.0));
    owners
        .chain(time.iter().map(|count| count.0))
        .for_each(|context| sizes[context.0 as usize] += 1);
    sizes[ContextId::TRUNCATED.0 as usize] = 0;
    if sizes.iter().sum::<usize>() <= limit {
        return;
    }
    // With its callees' heat, a context is at least as hot as they are, so it is kept if they are.
    let tree: Vec<_> = contexts.iter().collect();
    for &(context, parent, _) in tree.iter().rev() {
        heat[parent.0 as usize] = heat[parent.0 as usize].saturating_add(heat[context.0 as usize]);
    }
    let mut by_heat: Vec<_> = (0..heat.len()).collect();
    by_heat.sort_by_key(|&context| std::cmp::Reverse(heat[context]));
    let mut size = 0;
    let first_dropped = by_heat.into_iter().find(|&context| {
        size += sizes[context];
        size > limit / 2
    });
    let threshold = first_dropped.map_or(0, |context| heat[context]);

    let mut kept = Recording::default();
    let mut new_ids = vec![ContextId::ROOT, ContextId::TRUNCATED];
    for (context, parent, frame) in tree {
        new_ids.push(match heat[context.0 as usize] > threshold {
            true => kept.contexts.child(new_ids[parent.0 as usize], frame),
            false => ContextId::TRUNCATED,
        });
    }
    let new = |context: ContextId| new_ids[context.0 as usize];
    ranges.iter().for_each(|(context, range, count)| kept.ranges.add(new(context), range, count));
    branches
        .iter()
        .for_each(|(context, branch, count)| kept.branches.add(new(context), branch, count));
    time.iter().for_each(|(context, place, count)| kept.time.add(new(context), place, count));
    let Recording { modules, statistics, .. } = std::mem::take(recording);
    *recording = Recording { modules, statistics, ..kept };
}

#[cfg(test)]
mod tests {
    use runahead_recording::{FileOffset, Frame, Location, ModuleId, Range};

    use super::*;

    #[test]
    fn cold_contexts_lose_their_callers_and_no_count_is_lost() {
        let (module, mut recording) = (ModuleId(0), Recording::default());
        let range = Range { module, first: FileOffset(0), last: FileOffset(9) };
        for heat in 1..=1000 {
            let frame = Frame {
                after_call: Location { module, offset: FileOffset(heat) },
                tail_call: false,
            };
            let context = recording.contexts.child(ContextId::ROOT, frame);
            recording.ranges.add(context, range, heat);
        }
        bound_to(&mut recording, 400);
        assert!(recording.ranges.iter().len() <= 101);
        assert_eq!(recording.ranges.iter().map(|count| count.2).sum::<u64>(), 500_500);
        assert!(recording.contexts.iter().all(|(_, _, frame)| frame.after_call.offset.0 > 900));
    }
}
