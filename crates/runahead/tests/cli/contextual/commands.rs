//! The commands that read contextual profiles, and the one that suggests roots.

use runahead_binary::{Binary, Storage};

use super::Lab;
use crate::support::{Folder, LLVM_VERSION, Run};

const ONE: &str = "\
Contexts:
  - Guid: 1
    TotalRootEntryCount: 2
    Counters: [2]
    Unhandled: [{Guid: 2, Counters: [1, 1]}]
    Callsites: [[], [{Guid: 2, Counters: [4, 0]}]]
FlatProfiles: [{Guid: 3, Counters: [2]}]
";

fn run(folder: &Folder, line: &str) -> String {
    folder.runahead(line.split(' ')).succeeds().stdout
}

#[test]
fn show_merge_overlap_and_flatten_take_both_encodings() {
    let folder = Folder::new();
    folder.write("one.yaml", format!("\u{feff}# A comment\n---\n{ONE}").replace('\n', "\r\n"));
    folder.write("other.yaml", ONE.replace("[[], [{", "[[{"));
    run(&folder, "ctx fromYAML --input one.yaml --output one.ctxprof");
    run(&folder, "merge one.ctxprof --weighted-input 10,other.yaml -o sum");
    let shown = "\
Contextual profile, version 4
Roots: 1, contexts: 3, flat functions: 1

Root, entered 22 times
  1 [22]
    @0 2 [40, 0]
    @1 2 [4, 0]
Under this root, without a call site
  2 [11, 11]

Outside all roots
  3 [22]
";
    assert_eq!(run(&folder, "show sum"), shown);
    assert!(run(&folder, "ctx flatten sum --yaml").contains("Counters:        [ 55, 11 ]"));
    let overlap = run(&folder, "overlap one.yaml other.yaml");
    assert!(overlap.contains("By context:   60.000%\n  By function: 100.000%"), "{overlap}");
}

#[test]
fn what_cannot_be_done_is_refused_and_nothing_is_replaced() {
    let folder = Folder::new();
    folder.write("one.yaml", ONE);
    folder.write("rebuilt.yaml", ONE.replace("[2]}]", "[2, 7]}]"));
    folder.write("typo.yaml", ONE.replace("[4, 0]", "[4, -1]"));
    folder.write("samples.prof", "Contexts:1:1\n 1: 1\n");
    folder.write("cut.ctxprof", b"CTXP\x01\x08\0\0\x3c\0\0\0");
    folder.write("out", "old");
    for (line, cause) in [
        (
            "merge one.yaml rebuilt.yaml",
            "rebuilt.yaml: function 3 has 1 counters in one place and 2",
        ),
        ("overlap one.yaml rebuilt.yaml", "use profiles of one build"),
        ("merge one.yaml samples.prof", "samples.prof is not a contextual profile"),
        ("ctx fromYAML typo.yaml", "typo.yaml: line 6, column 46: expected a whole number"),
        ("show cut.ctxprof", "cut.ctxprof: byte 4: this is cut short"),
        ("show samples.prof --max-depth 1", "are for contextual profiles"),
        ("ctx flatten one.yaml --llvm 20", "need LLVM 21"),
        ("ctx runtime --llvm 18", "19 to 22"),
    ] {
        folder.runahead(line.split(' ')).args(["-o", "out"]).fails_with(cause);
        assert_eq!(folder.read("out"), "old");
    }
}

#[test]
fn the_suggested_roots_are_the_outermost_functions_that_return_often() {
    let lab = Lab::new(LLVM_VERSION);
    lab.build("phases.c", &[]);
    // In a burst of great weight, the one call of `serve` would pass for several.
    let storage = Storage::default();
    let binary = Binary::open(&storage, &lab.folder.join("app")).unwrap();
    let serve = binary.symbols().related_to(b"serve").next().unwrap().span.start;
    let serve = binary.layout().offset_of(serve).unwrap();
    while lab.folder.record_app().branches.iter().any(|(_, branch, _)| branch.to.offset == serve) {}
    let flags = lab.runahead("ctx roots app.rec --flags").succeeds().stdout;
    let roots: Vec<_> =
        flags.split_whitespace().filter_map(|flag| flag.split('=').nth(1)).collect();
    assert_eq!(roots, ["large_request", "small_request"]);

    lab.build("phases.c", &roots);
    lab.app("").succeeds();
    assert_eq!(lab.entries()["large_request/churn"], 200_000);
}
