//! `show`, `merge` and `overlap`.

mod beside_llvm;
mod improvements;
mod public_data;
mod recordings;
mod saved_files;

use std::path::Path;

use crate::support::{Folder, Run, llvm_tool};

/// Runs command lines, split at spaces, through both tools in one folder.
struct Tools(Folder);

impl Tools {
    fn new() -> Self {
        Self(Folder::new())
    }

    /// Writes a synthetic profile of `kind`: `line`, `probe` or `context`.
    fn make_profile(&self, name: &str, kind: &str, seed: u32) {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/make-profile");
        let args = format!("--functions 300 --kind {kind} --seed {seed}");
        self.0.write(name, self.0.command(script).args(args.split(' ')).succeeds().stdout);
    }

    #[track_caller]
    fn ours(&self, line: &str) -> String {
        self.0.runahead(line.split(' ')).succeeds().stdout
    }

    #[track_caller]
    fn llvm(&self, line: &str) -> String {
        self.0.command(llvm_tool("llvm-profdata")).args(line.split(' ')).succeeds().stdout
    }

    /// Expects the same output from both.
    #[track_caller]
    fn agree(&self, line: &str) {
        assert_same(&self.ours(line), &self.llvm(line), line);
    }

    /// Expects each tool to read either's file, written with `flags`, as the same text.
    #[track_caller]
    fn exchange(&self, input: &str, flags: &str) {
        self.ours(&format!("merge -sample {input} {flags} -o ours"));
        self.llvm(&format!("merge -sample {input} {flags} -o theirs"));
        let expected = self.llvm("merge -sample -text theirs");
        let case = format!("{input} {flags}");
        assert_same(&self.llvm("merge -sample -text ours"), &expected, &case);
        assert_same(&self.ours("merge -sample -text theirs"), &expected, &case);
    }
}

/// Shows only the first difference, since the texts are long.
#[track_caller]
fn assert_same(ours: &str, expected: &str, case: &str) {
    let difference = ours.lines().zip(expected.lines()).enumerate().find(|(_, (a, b))| a != b);
    assert!(
        ours == expected,
        "{case}: {difference:?}; {} bytes, not {}",
        ours.len(),
        expected.len()
    );
}
