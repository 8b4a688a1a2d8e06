//! When and where the runtime writes, and what a program can ask of it.

use std::fs;
use std::os::unix::fs::symlink;

use super::{Lab, OLD_LLVM, PROFILE, expected};
use crate::support::Run;

#[test]
fn the_file_goes_where_it_was_asked_for() {
    let lab = Lab::with("control.c", &["root"]);
    let mut child = lab.app("2 chdir").env_remove("RUNAHEAD_CTX_FILE").spawn().unwrap();
    assert!(child.wait().unwrap().success());
    assert!(lab.folder.join(format!("default-{}.ctxprof", child.id())).exists());

    symlink("new/folder/100%", lab.folder.join(PROFILE)).unwrap();
    assert_eq!(lab.app("3").succeeds().stderr, "");
    assert_eq!(lab.entries_in("new/folder/100% --binary app")["root"], 3);
    assert_eq!(fs::read_dir(lab.folder.join("new/folder")).unwrap().count(), 1);

    let message = lab.app("1").env("RUNAHEAD_CTX_FILE", "app/x").succeeds().stderr;
    assert!(message.contains("app/x: no such folder"), "{message}");
    assert!(lab.app("").succeeds().stderr.contains("no root ran"));
}

#[test]
fn a_server_writes_on_request() {
    let lab = Lab::with("control.c", &["root"]);
    let mut server = lab.app("4 asked.ctxprof 2 signal 9 kill");
    assert!(!server.env("RUNAHEAD_CTX_SIGNAL", "USR2").finishes().status.success());
    assert_eq!(lab.entries_in("asked.ctxprof --binary app")["root/leaf"], 5);
    assert_eq!(lab.entries()["root/leaf"], 7);
}

#[test]
fn starting_again_and_freeing_forget_earlier_counts() {
    let lab = Lab::with("control.c", &["root"]);
    for (steps, count) in [("9 start 5 start 2", 2), ("9 start 5 free 1 start 3", 3), ("9 free", 3)]
    {
        lab.app(steps).succeeds();
        assert_eq!(lab.entries(), expected([("root", count), ("root/leaf", count)]), "{steps}");
    }
}

#[test]
fn damaged_counters_are_reported_and_not_written() {
    let lab = Lab::with("control.c", &["root"]);
    assert!(lab.app("damage").succeeds().stderr.contains("overwritten"));
    assert!(!lab.folder.join(PROFILE).exists());
}

#[test]
fn roots_are_detected_without_exported_symbols() {
    let lab = Lab::with("control.c", &["<autodetect>"]);
    lab.app("detect 100 start 30").succeeds();
    assert_eq!(lab.entries(), expected([("root", 30), ("root/leaf", 30)]));

    // On a slow machine, the second is over before the calls that it should have watched.
    let detects = |_| {
        lab.app("100 sleep 30").env("RUNAHEAD_CTX_DETECT", "1").succeeds();
        lab.entries().contains_key("root/leaf")
    };
    assert!((0..5).any(detects));
    assert_eq!(lab.total("leaf"), 130);
}

#[test]
fn the_older_interface_fetches_through_a_callback_and_writes_version_1() {
    let lab = Lab::new(OLD_LLVM);
    lab.build("fetch19.c", &["root"]);
    assert_eq!(lab.app("").succeeds().stdout, "7\n");
    assert_eq!(lab.entries(), expected([("root", 7), ("root/leaf", 7)]));
    assert_eq!(lab.runahead(&format!("show --json {PROFILE}")).succeeds().json()["version"], 1);
}
