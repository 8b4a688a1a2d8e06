//! A line counts as often as its most frequent instruction. A total counts bytes executed.

use rayon::prelude::*;
use runahead_binary::Span;
use runahead_profile::{Location, Name, Profile, Samples};

use crate::sampled::Sampled;
use crate::source::{Locator, Place, ScopeNames};
use crate::{Error, Program};

/// Runs of instructions in one parallel task.
const TASK: usize = 256;

/// Neighbouring instructions that share a line.
struct Stretch<'a> {
    place: Place<'a>,
    location: Location,
    count: u64,
    bytes: u64,
}

impl Stretch<'_> {
    /// Equal for the stretches of one inlined copy.
    fn scope(&self) -> usize {
        std::ptr::from_ref(self.place.scope()).addr()
    }
}

pub(super) fn profile<'a>(
    program: &Program<'a>,
    runs: &[(Span, u64)],
    sampled: &Sampled,
) -> Result<Profile, Error> {
    let mut builder = Builder::default();
    let tasks = runs.par_chunks(TASK).map(|runs| stretches(program, runs));
    for stretches in tasks.collect::<Vec<_>>() {
        for lines in stretches?.chunk_by(|a, b| a.scope() == b.scope()) {
            let bytes = lines.iter().map(|line| line.bytes).fold(0, u64::saturating_add);
            let samples = builder.enter(program, lines[0].place, bytes);
            for line in lines {
                let count = samples.count_mut(line.location);
                *count = line.count.max(*count);
            }
        }
    }

    let mut locator = Locator::new(program);
    for (call, callee, count) in sampled.calls() {
        let callee = builder.profile.names.intern(callee);
        // GCC would take a direct callee for the target of an indirect call on the same line.
        let is_target = program.gcc.is_none()
            || program.code().at(call.from).is_some_and(|call| call.flow.is_indirect());
        if let Some(place) = locator.place(call.from)?.filter(|_| is_target) {
            builder.enter(program, place, 0).add_target(program.location(&place), callee, count);
        }
        let head = &mut builder.profile.function_mut(callee).head;
        *head = head.saturating_add(count);
    }
    Ok(builder.profile)
}

/// Sorted by scope and then by location.
fn stretches<'a>(program: &Program<'a>, runs: &[(Span, u64)]) -> Result<Vec<Stretch<'a>>, Error> {
    let mut locator = Locator::new(program);
    let mut stretches = Vec::<Stretch>::new();
    for &(span, count) in runs {
        for instruction in program.code().within(span) {
            let Some(place) = locator.place(instruction.address)? else { continue };
            let mut next = Stretch {
                place,
                location: program.location(&place),
                count: program.source_count(&place, count),
                bytes: count.saturating_mul(instruction.length.into()),
            };
            if !stretches.last_mut().is_some_and(|last| absorb(&mut next, last)) {
                stretches.push(next);
            }
        }
    }
    stretches.sort_unstable_by_key(|stretch| (stretch.scope(), stretch.location));
    stretches.dedup_by(absorb);
    Ok(stretches)
}

#[inline]
fn absorb(next: &mut Stretch, kept: &mut Stretch) -> bool {
    let same = (next.scope(), next.location) == (kept.scope(), kept.location);
    if same {
        kept.count = kept.count.max(next.count);
        kept.bytes = kept.bytes.saturating_add(next.bytes);
    }
    same
}

#[derive(Default)]
struct Builder {
    profile: Profile,
    names: ScopeNames,
    path: Vec<(Location, Name)>,
}

impl Builder {
    /// The record of the innermost function at `place`. Each one on the way gains `total`.
    fn enter(&mut self, program: &Program, place: Place, total: u64) -> &mut Samples {
        self.path.clear();
        for place in place.outwards() {
            let name = self.names.get(&place, &mut self.profile.names);
            let site = place.caller().map(|caller| program.location(&caller));
            self.path.push((site.unwrap_or_default(), name));
        }
        let (_, outermost) = self.path.pop().expect("a place is on its own path");
        let mut samples = self.profile.function_mut(outermost);
        loop {
            samples.total = samples.total.saturating_add(total);
            let Some((site, name)) = self.path.pop() else { return samples };
            samples = samples.inlinee_mut(site, name);
        }
    }
}
