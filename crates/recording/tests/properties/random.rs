//! Random recordings that have much in common, as those of a fleet do.

use fastrand::Rng;
use runahead_recording::{
    Branch, ContextId, Counter, FileOffset, Frame, Identity, Location, Module, Range, Recording,
};

/// Mostly small, so that keys meet, and now and then of any size.
fn number(random: &mut Rng) -> u64 {
    match random.u8(..20) {
        0 => u64::MAX,
        1 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..12),
    }
}

fn module(random: &mut Rng) -> Module {
    let identity = match random.u8(..6) {
        0 => Identity::Unknown,
        1 => Identity::Content([random.u8(..2); 16]),
        id => Identity::BuildId(vec![id; 20]),
    };
    let paths = ["/bin/app", "/bin//app", "/bin-2/app", "[vdso]", "/opt/\u{e9}\n"];
    Module { identity, path: paths[random.usize(..paths.len())].into() }
}

pub fn recording(random: &mut Rng) -> Recording {
    let mut recording = Recording::default();
    let modules: Vec<_> =
        (0..random.usize(1..5)).map(|_| recording.modules.intern(module(random))).collect();
    let place = |random: &mut Rng| Location {
        module: modules[random.usize(..modules.len())],
        offset: FileOffset(number(random)),
    };
    let mut contexts = vec![ContextId::ROOT, ContextId::TRUNCATED];
    let rows = 1 << random.u32(..9);
    for _ in 0..random.usize(..rows) {
        let (context, at) = (contexts[random.usize(..contexts.len())], place(random));
        match random.u8(..10) {
            0 => {
                let frame = Frame { after_call: at, tail_call: random.bool() };
                contexts.push(recording.contexts.child(context, frame));
            }
            1 => recording.time.add(context, at, number(random)),
            2..6 => {
                let last = FileOffset(at.offset.0.saturating_add(number(random) / 6));
                let range = Range { module: at.module, first: at.offset, last };
                recording.ranges.add(context, range, number(random));
            }
            _ => {
                let branch = Branch { from: at, to: place(random) };
                recording.branches.add(context, branch, number(random));
            }
        }
    }
    let statistics = &mut recording.statistics;
    statistics.add(Counter::BURSTS, number(random));
    statistics.add_burst_end(["budget", "system call"][random.usize(..2)]);
    statistics.stop_microseconds.add(number(random), number(random));
    recording
}

/// Runs `check` with each of `cases` seeds, and says which one failed.
pub fn for_seeds(cases: u64, check: impl Fn(&mut Rng)) {
    for seed in 0..cases {
        let case = std::panic::AssertUnwindSafe(|| check(&mut Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(case).is_ok(), "failed with seed {seed}");
    }
}
