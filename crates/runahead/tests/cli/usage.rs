//! What every command shares: help, version and the form of errors.

use crate::support::{Folder, Run, runahead};

#[test]
fn the_version_names_the_program() {
    assert!(runahead().arg("--version").succeeds().stdout.starts_with("runahead "));
    let version = runahead().args(["cargo", "--version"]).succeeds().stdout;
    assert!(version.contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn an_unknown_flag_is_an_error() {
    runahead().args(["show", "--no-such-flag"]).fails_with("--no-such-flag");
}

#[test]
fn a_missing_file_is_named() {
    Folder::new().runahead(["show", "absent.rec"]).fails_with("absent.rec");
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let folder = Folder::new();
    folder.write("completions", folder.runahead(["completions", "bash"]).succeeds().stdout);
    let complete = "source completions; COMP_WORDS=(runahead record --over); COMP_CWORD=2; \
                    _runahead runahead --over record; echo $COMPREPLY";
    assert_eq!(folder.command("bash").args(["-c", complete]).succeeds().stdout, "--overhead\n");
    folder.runahead(["man", "-o", "man1"]).succeeds();
    assert!(folder.read("man1/runahead-record.1").contains(r"\-\-overhead"));
}
