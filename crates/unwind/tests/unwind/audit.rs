//! The walk against the tables, at every instruction of real files.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use runahead_unwind::Audit;

use crate::build::{CLANG, GCC, build};

fn audit(path: &Path) -> Audit {
    Audit::of(Arc::new(fs::read(path).unwrap()))
}

#[track_caller]
fn assert_agreement(path: &Path) {
    let audit = audit(path);
    let (all, different) = (audit.instructions(), audit.different.len());
    assert!(all > 100_000, "{all} instructions");
    assert!(audit.agreed * 100 >= all * 99, "{} of {all} agree", audit.agreed);
    assert!(different * 1000 < all, "{different} of {all} differ");
}

#[test]
fn the_c_and_cpp_libraries() {
    for library in ["libc.so.6", "libstdc++.so.6"] {
        let found = Command::new(GCC).arg(format!("-print-file-name={library}")).output().unwrap();
        assert_agreement(Path::new(str::from_utf8(&found.stdout).unwrap().trim_end()));
    }
}

#[test]
fn a_rust_program() {
    assert_agreement(&std::env::current_exe().unwrap());
}

#[test]
fn debug_frame_serves_where_eh_frame_is_missing() {
    for compiler in [GCC, CLANG] {
        let covered = |flags| audit(&build(compiler, "frames.c", flags)).instructions();
        let with_eh_frame = covered("");
        assert!(covered("-fno-asynchronous-unwind-tables") < with_eh_frame / 2);
        assert_eq!(covered("-fno-asynchronous-unwind-tables -g"), with_eh_frame);
        assert_eq!(covered("-fno-asynchronous-unwind-tables -g -gz"), with_eh_frame);
    }
}
