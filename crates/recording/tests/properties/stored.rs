//! A file of version 1, with every kind of entry. All later releases must read it alike, so it is
//! never to be made again.

use runahead_recording::{
    Branch, ContextId, Counter, FileOffset, Frame, Identity, Location, Module, Range, Recording,
};

#[test]
fn version_1_opens_and_means_what_it_did() {
    let mut expected = Recording::default();
    let [generated, app, library] = [
        (Identity::Unknown, "[generated]"),
        (Identity::BuildId((0..20).collect()), "/usr/bin/app"),
        (Identity::Content([0xab; 16]), "/usr/lib/libold.so"),
    ]
    .map(|(identity, path)| expected.modules.intern(Module { identity, path: path.into() }));
    let at = |module, offset| Location { module, offset: FileOffset(offset) };
    let range =
        |module, first, last| Range { module, first: FileOffset(first), last: FileOffset(last) };
    let call = |offset, tail_call| Frame { after_call: at(app, offset), tail_call };
    let outer = expected.contexts.child(ContextId::ROOT, call(0x1005, false));
    let inner = expected.contexts.child(outer, call(0x2005, true));
    expected.ranges.add(ContextId::TRUNCATED, range(generated, 0x10, 0x14), 7);
    expected.ranges.add(inner, range(library, 0x3000, 0x3020), u64::MAX);
    expected.branches.add(outer, Branch { from: at(app, 0x2000), to: at(library, 0x3000) }, 300);
    expected.time.add(inner, at(library, 0x3004), 1_000_000);
    let statistics = &mut expected.statistics;
    statistics.add(Counter::BURSTS, 2);
    statistics.add(Counter("of_a_later_release"), 9);
    statistics.add_skipped("thread ended");
    for pause in [100, 256] {
        statistics.add_burst_end("budget");
        statistics.stop_microseconds.add(pause, 1);
    }

    let stored = Recording::from_bytes(include_bytes!("version-1.rec")).unwrap();
    assert_eq!(stored.to_bytes(), expected.to_bytes());
}
