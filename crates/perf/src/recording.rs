//! Adds samples up into a recording.

use runahead_files::Stream;
use runahead_recording::{
    Branch, ContextId, Counter, FileOffset, Frame, Location, ModuleId, Range, Recording,
};

use crate::{Error, Mapped, Sample, Sink, UNMAPPED, Warning};

/// No straight run of code is this long, so records were lost in between.
const MAX_RANGE: u64 = 1 << 20;

/// Reads all of an input. Call chains go to the recording's time. Its ranges and branches have no
/// callers, since only the binary can tell a call from a jump.
pub fn to_recording(stream: Stream) -> Result<(Recording, Vec<Warning>), Error> {
    let mut builder = Builder::default();
    let warnings = crate::read(stream, &[], &mut builder)?;
    let Builder { mut recording, totals, .. } = builder;
    let counters = [Counter::PERF_SAMPLES, Counter::TAKEN_BRANCHES, Counter::STACKS];
    for (counter, total) in counters.into_iter().zip(totals) {
        recording.statistics.add(counter, total);
    }
    Ok((recording, warnings))
}

#[derive(Default)]
struct Builder {
    recording: Recording,
    /// The recording's id for each of the input's, and whether its offsets mean anything later.
    modules: Vec<(ModuleId, bool)>,
    totals: [u64; 3],
}

impl Builder {
    #[inline]
    fn location(&self, location: Location) -> Location {
        let (module, has_offsets) = self.modules[location.module.0 as usize];
        Location { module, offset: if has_offsets { location.offset } else { FileOffset(0) } }
    }
}

impl Sink for Builder {
    fn module(&mut self, _: ModuleId, mapped: Mapped) {
        // A walk along absent frame pointers yields the program's data as return addresses.
        let has_offsets = mapped.module.path.as_os_str() != UNMAPPED;
        self.modules.push((self.recording.modules.intern(mapped.module), has_offsets));
    }

    fn sample(&mut self, sample: &Sample) {
        let count = sample.count;
        let amounts = [1, sample.branches.len() as u64, u64::from(!sample.stack.is_empty())];
        for (total, amount) in self.totals.iter_mut().zip(amounts) {
            *total = total.saturating_add(amount.saturating_mul(count));
        }

        // perf does not say whether a chain reached the thread's first frame.
        let mut context = ContextId::TRUNCATED;
        for &caller in sample.stack.iter().skip(1).rev() {
            let frame = Frame { after_call: self.location(caller), tail_call: false };
            context = self.recording.contexts.child(context, frame);
        }
        let place = sample.place.or(sample.branches.first().map(|newest| newest.to));
        if let Some(place) = place.filter(|_| sample.nanoseconds > 0) {
            let time = sample.nanoseconds.saturating_mul(count);
            self.recording.time.add(context, self.location(place), time);
        }

        let mut newer_source: Option<Location> = None;
        for branch in &sample.branches {
            let (from, to) = (self.location(branch.from), self.location(branch.to));
            self.recording.branches.add(ContextId::TRUNCATED, Branch { from, to }, count);
            if let Some(last) = newer_source.replace(from)
                && last.module == to.module
                && last.offset.0.checked_sub(to.offset.0).is_some_and(|bytes| bytes < MAX_RANGE)
            {
                let range = Range { module: to.module, first: to.offset, last: last.offset };
                self.recording.ranges.add(ContextId::TRUNCATED, range, count);
            }
        }
    }
}
