//! Threads, recursion, jumps, signals and forks.

use super::{Lab, OLD_LLVM, PROFILE, expected};
use crate::support::{LLVM_VERSION, Run};

#[test]
fn four_threads_in_a_recursive_root_lose_no_entry_and_hand_their_memory_on() {
    for llvm in [LLVM_VERSION, OLD_LLVM] {
        let lab = Lab::new(llvm);
        lab.build("threads.c", &["root"]);
        let grown_pages: i64 = lab.app("25").succeeds().stdout.trim().parse().unwrap();
        assert!(grown_pages < 64, "{grown_pages}");
        let entries = lab.entries();
        assert_eq!([entries["root"], entries["root/leaf"]], [1_000_000; 2], "{entries:?}");
    }
}

#[test]
fn a_root_may_be_left_by_exception_longjmp_or_thread_exit() {
    let lab = Lab::with("leaving.cpp", &["root", "inner"]);
    lab.app("").succeeds();
    let all = [
        ("root", 301),
        ("root/leaf", 301),
        ("root/?/callback", 301),
        ("inner", 301),
        ("inner/leaf", 301),
        ("/outside", 300),
        ("/thread", 1),
        ("/main", 1),
    ];
    assert_eq!(lab.entries(), expected(all));
}

#[test]
fn signal_handlers_lose_no_count() {
    let lab = Lab::with("signals.c", &["root", "other_root"]);
    let printed = lab.app("").succeeds().stdout;
    let totals = ["leaf", "handler", "in_handler"].map(|function| lab.total(function));
    assert_eq!(printed, format!("{} {}\n", totals[0], totals[1]));
    assert_eq!(totals[1], totals[2]);
}

#[test]
fn a_handler_may_jump_out_between_a_call_and_its_callee() {
    let lab = Lab::with("signals.c", &["root"]);
    lab.app("jump").succeeds();
    let entries = lab.entries();
    assert!(entries["root/middle/leaf"] > 0, "{entries:?}");
}

#[test]
fn the_profiles_of_a_parent_and_its_child_add_up() {
    let lab = Lab::with("forking.c", &["root"]);
    let child = format!("{PROFILE}.{}", lab.app("").succeeds().stdout.trim());
    assert_eq!(lab.entries()["root/leaf"], 120);
    lab.runahead(&format!("merge {PROFILE} {child} -o {PROFILE}")).succeeds();
    let all = [("root", 2), ("root/leaf", 123), ("/thread", 1), ("/main", 1)];
    assert_eq!(lab.entries(), expected(all));
}

#[test]
fn a_deep_tree_needs_no_stack() {
    let lab = Lab::with("control.c", &["root"]);
    lab.app("deep").succeeds();
    assert_eq!(lab.total("recurse"), 100_001);
    let shown = lab.runahead(&format!("show {PROFILE} --binary app")).succeeds().stdout;
    assert!(shown.contains("(depth 100001) @0 recurse [1,"));
}

#[test]
fn past_the_memory_limit_calls_are_counted_without_contexts() {
    let lab = Lab::with("control.c", &["root"]);
    let warning = lab.app("wide").env("RUNAHEAD_CTX_MEMORY", "1").succeeds().stderr;
    assert!(warning.contains("outgrew RUNAHEAD_CTX_MEMORY"), "{warning}");
    assert_eq!(lab.total("recurse"), (1 << 18) - 1);
    assert!(lab.folder.join(PROFILE).metadata().unwrap().len() < 1 << 20);
}
