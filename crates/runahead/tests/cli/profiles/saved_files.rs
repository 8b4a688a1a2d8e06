//! Profiles as people save or damage them. In `cases`, `NAME.expected` is the right text for
//! `NAME.prof`, and `NAME.error` the cause that a refusal names. Both are model-labelled.

use std::fs;
use std::path::Path;

use crate::support::{Folder, Run, runahead};

#[test]
fn every_case_is_read_rightly_or_refused_with_its_cause() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/profiles/cases");
    let mut paths: Vec<_> =
        fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "prof"));
    assert!(paths.len() > 50);
    for path in paths {
        let mut command = runahead();
        command.args(["merge", "--sample", "--text"]).arg(&path);
        if let Ok(cause) = fs::read_to_string(path.with_extension("error")) {
            let refusal = command.fails_with(cause.trim());
            assert!(refusal.stderr.contains(path.to_str().unwrap()) && refusal.stdout.is_empty());
        } else {
            let expected = fs::read_to_string(path.with_extension("expected")).unwrap();
            super::assert_same(&command.succeeds().stdout, &expected, path.to_str().unwrap());
        }
    }
}

#[test]
fn other_spellings_read_as_the_clean_file() {
    let clean = "f:9:1\n 1: 4 g:3 h:1\n 3: 2\n 2: g:3\n  1: 3\n";
    let folder = Folder::new();
    for text in [
        "f:9:1\n    1: 4 g:3 h:1\n    2: g:3\n        1: 3\n    3: 2\n",
        "f : 9 : 1\n 1 : 4  g: 3  h : 1\n 3: 2\n 2:g: 3\t\n\t# note\n  1: 3\n",
        "\u{feff}f:4:1\n 1: 4 g:3 h:1\n\u{feff}f:5:0\n 3: 2\n 2: g:3\n  1: 3\n",
    ] {
        folder.write("in", text);
        assert_eq!(folder.runahead(["merge", "--text", "in"]).succeeds().stdout, clean, "{text}");
    }
}

#[test]
fn a_slip_never_becomes_part_of_a_name() {
    let folder = Folder::new();
    for (text, cause) in [
        ("f:9:1\n 1: 4 g:1.5 h:1\n", "line 2: the call count is not an integer"),
        ("f:9:1\n 1: 4 g:-3 h:1\n", "line 2: the call count is negative"),
        ("f:9:1\n 1: 4 g:3,h:1\n", "line 2: the call count is not an integer"),
        ("f:9:1\n 1: 4 g:99999999999999999999 h:1\n", "does not fit in 64 bits"),
        ("f:9:1\n 1: 4 _Z1gv _Z1hv:1\n", "line 2: a call target has no count"),
        ("f:9:1\n 1: 4 000 g:1\n", "line 2: a call target has no count"),
        ("f:9:1\n 1: 4 # was:3\n", "a comment needs its own line"),
        ("f:9:1 # was:3:4\n 1: 4\n", "a comment needs its own line"),
        ("f:9:1\n 1: g:3 h:1\n", "line 2: the count is missing"),
        ("f:9:1:2\n 1: 4\n", "a number too many"),
        ("f:9:1\n1: 4\n", "line 2: the line is not indented"),
        ("f:9:1\r 1: 4\rg:1:1\r", "carriage return"),
        ("f:9:1\n 65536.1: 4\n", "above 65535"),
        ("f:9:1\n 1: 4\n[f:1 @ g]:1:1\n", "line 3: records with and without a [context]"),
        ("# IR level Instrumentation Flag\n:ir\nf\n# Func Hash:\n7\n", "llvm-profdata reads it"),
    ] {
        folder.write("in", text);
        folder.runahead(["show", "in"]).fails_with(cause);
    }
}

#[test]
fn a_refused_merge_keeps_the_old_output() {
    let folder = Folder::new();
    folder.write("good", "f:1:1\n 1: 1\n");
    folder.write("bad", "g:1:1\n 1: 1\n 2:\n");
    folder.write("out", "old");
    folder.runahead(["merge", "good", "bad", "-o", "out"]).fails_with("bad: line 3");
    assert_eq!(folder.read("out"), "old");
    let mut skipping =
        folder.runahead(["merge", "-text", "-failure-mode=all", "absent", "bad", "good"]);
    assert_eq!(skipping.succeeds().stdout, folder.read("good"));
}

#[test]
fn standard_input_may_list_the_inputs_and_a_log_on_standard_output_is_kept() {
    let folder = Folder::new();
    folder.write("good", "f:1:1\n 1: 1\n");
    let list = fs::File::open(folder.write("list", "2,good\n")).unwrap();
    let log = fs::File::options().append(true).open(folder.write("log", "old\n")).unwrap();
    let words = ["merge", "--text", "-f", "-", "-o", "/dev/stdout"];
    folder.runahead(words).stdin(list).stdout(log).succeeds();
    assert_eq!(folder.read("log"), "old\nf:2:2\n 1: 2\n");
}
