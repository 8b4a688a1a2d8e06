//! `merge` and `overlap` of recordings.

use runahead_recording::{ContextId, FileOffset, Identity, Module, Range, Recording};

use super::Tools;
use crate::support::Run;

fn recording(build: u8, counts: [u64; 2]) -> Vec<u8> {
    let mut recording = Recording::default();
    let module = Module { path: "/bin/app".into(), identity: Identity::BuildId(vec![build]) };
    let module = recording.modules.intern(module);
    for (offset, count) in (0..).map(FileOffset).zip(counts) {
        recording.ranges.add(ContextId::ROOT, Range { module, first: offset, last: offset }, count);
    }
    recording.to_bytes()
}

#[test]
fn recordings_are_added_by_weight_and_compared_by_share() {
    let tools = Tools::new();
    tools.0.write("a", recording(1, [1, 3]));
    tools.0.write("b", recording(1, [30, 10]));
    tools.ours("merge b --weighted-input=2,a -o sum");
    assert_eq!(std::fs::read(tools.0.join("sum")).unwrap(), recording(1, [32, 16]));
    assert!(tools.ours("overlap a b").contains("50.000%"));

    tools.0.write("other", recording(2, [1, 3]));
    tools.0.write("profile", "f:1:1\n 1: 1\n");
    tools.0.runahead(["overlap", "a", "other"]).fails_with("no code in common");
    tools.0.runahead(["merge", "a", "profile"]).fails_with("profile is not a recording");
    tools.0.runahead(["merge", "a", "--text"]).fails_with("for sample profiles");
}
