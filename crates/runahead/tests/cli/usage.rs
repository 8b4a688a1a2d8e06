//! What every command shares: help, version and the form of errors.

use crate::support::{Folder, Run, runahead};

#[test]
fn the_version_names_the_program() {
    assert!(runahead().arg("--version").succeeds().stdout.starts_with("runahead "));
}

#[test]
fn an_unknown_flag_is_an_error() {
    runahead().args(["show", "--no-such-flag"]).fails_with("--no-such-flag");
}

#[test]
fn a_missing_file_is_named() {
    Folder::new().runahead(["show", "absent.rec"]).fails_with("absent.rec");
}
