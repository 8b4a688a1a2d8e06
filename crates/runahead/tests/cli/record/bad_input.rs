//! What cannot be recorded gets its cause, and the earlier recording stays.

use std::fs;

use super::{RECORDING, Stage};
use crate::support::Run;

#[test]
fn a_failure_keeps_the_old_recording_and_leaves_no_other_file() {
    let stage = Stage::new(&[]);
    stage.folder.write(RECORDING, "old");
    stage.folder.write("text", "no program");
    for (words, cause) in [
        (&["./missing"][..], "cannot start ./missing: No such file"),
        (&["./text"], "cannot start ./text: Permission denied"),
        (&["--overhead=0.001", "true"], "too short to sample"),
        (&["--overhead=0", "true"], "give a number from"),
        (&["--duration=soon", "true"], "give a number of seconds"),
        (&["-o", "no/folder", "touch", "started"], "cannot write no/folder"),
        (&["-o", "confine", "./confine"], "confine"),
    ] {
        stage.record(words).fails_with(cause);
        assert_eq!(stage.folder.read(RECORDING), "old");
        assert_eq!(fs::read_dir(stage.folder.path()).unwrap().count(), 3, "{words:?}");
    }
}
