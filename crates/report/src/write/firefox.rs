//! The Firefox Profiler's processed format, with a track for each measure.

use std::io::{self, Write};

use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, Profile,
    ReferenceTimestamp, SamplingInterval, StackHandle, ThreadHandle, Timestamp,
};
use rustc_hash::FxHashMap;

use crate::totals::Totals;
use crate::{CallTree, Measure, Report};

/// Weights are 32-bit, so time is given in microseconds...
const NANOSECONDS_PER_UNIT: u64 = 1000;
/// ...and anything else, or a time of years, in this many parts of the whole.
const PARTS: u64 = 1_000_000_000;
const COLORS: [CategoryColor; 6] = [
    CategoryColor::Orange,
    CategoryColor::Blue,
    CategoryColor::Green,
    CategoryColor::Purple,
    CategoryColor::Yellow,
    CategoryColor::Brown,
];
/// Modules beyond these share the default category.
const MAX_CATEGORIES: usize = 100;

/// Writes JSON that profiler.firefox.com loads. A recording has no order in time, so the stacks
/// are laid end to end, each as one weighted sample.
pub fn write_firefox(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let (title, totals) = (&report.inputs[0].title, Totals::new(report));
    let epoch = ReferenceTimestamp::from_millis_since_unix_epoch(0.0);
    let mut profile =
        Profile::new(title, epoch, SamplingInterval::from_nanos(NANOSECONDS_PER_UNIT));
    profile.set_symbolicated(true);
    let at = Timestamp::from_nanos_since_reference;
    let process = profile.add_process(title, 0, at(0));

    let mut by_module = FxHashMap::default();
    let mut categories = Vec::new();
    for (_, function) in report.functions.iter() {
        let count = by_module.len();
        categories.push(*by_module.entry(&function.module).or_insert_with(|| match count {
            0..MAX_CATEGORIES => {
                profile.add_category(&function.module, COLORS[count % COLORS.len()])
            }
            _ => CategoryHandle::OTHER,
        }));
    }

    let time = totals.whole[0][Measure::Time];
    let length = if time == 0 { PARTS } else { time };
    for (id, measure) in (0..).zip(report.measures(&totals)) {
        let thread = profile.add_thread(process, id, at(0), id == 0);
        let whole = u128::from(totals.whole[0][measure]);
        let in_units = whole / u128::from(NANOSECONDS_PER_UNIT);
        let (units, name) = match measure {
            Measure::Time if in_units < u128::from(PARTS) << 16 => (in_units, "µs"),
            _ => (PARTS.into(), "billionths"),
        };
        profile.set_thread_name(thread, &format!("{} ({name})", report.name_of(measure)));
        profile.add_initial_visible_thread(thread);
        let stacks = intern_stacks(&mut profile, thread, report, &categories);
        // Rounding the running sum keeps the total exact.
        let (mut sum, mut written) = (0, 0);
        for (node, stack) in report.tree.nodes().iter().zip(stacks) {
            let start = at((sum * u128::from(length) / whole) as u64);
            sum = whole.min(sum + u128::from(node.own[0][measure]));
            while written < sum * units / whole {
                let weight = (sum * units / whole - written).min(i32::MAX as u128);
                profile.add_sample(thread, start, stack, CpuDelta::ZERO, weight as i32);
                written += weight;
            }
        }
    }
    Ok(serde_json::to_writer(out, &profile)?)
}

/// The stack of each node.
fn intern_stacks(
    profile: &mut Profile,
    thread: ThreadHandle,
    report: &Report,
    categories: &[CategoryHandle],
) -> Vec<Option<StackHandle>> {
    let mut stack = |parent, name: &str, category: CategoryHandle| {
        let frame = Frame::Label(profile.intern_string(name));
        let frame = FrameInfo { frame, category_pair: category.into(), flags: FrameFlags::empty() };
        let frame = profile.intern_frame(thread, frame);
        Some(profile.intern_stack(thread, parent, frame))
    };
    let mut stacks = vec![None, stack(None, CallTree::TRUNCATED_NAME, CategoryHandle::OTHER)];
    for (parent, function) in report.tree.nodes().iter().filter_map(|node| node.call) {
        let (name, category) = (&report.functions[function].name, categories[function.0 as usize]);
        stacks.push(stack(stacks[parent.0 as usize], name, category));
    }
    stacks
}
