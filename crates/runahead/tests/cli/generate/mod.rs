//! `gen`, `export --format ranges` and `probes`, judged by llvm-profgen and by clang.

mod bad_input;
mod contexts;
mod lines;
mod llvm_suite;
mod probes;

use std::process::Command;

use runahead_profile::Profile;

use crate::support::{Finished, Folder, Run, llvm_tool};

const SOURCE: &str = include_str!("app.c");

const PROBE_FLAGS: &[&str] = &["-O2", "-g", "-fpseudo-probe-for-profiling"];
const FLOW_SENSITIVE_FLAGS: &[&str] =
    &["-mllvm", "-enable-fs-discriminator", "-mllvm", "-improved-fs-discriminator"];

/// A folder with the program `app`.
struct App(Folder);

impl App {
    fn built(flags: &[&str]) -> Self {
        let folder = Folder::new();
        folder.clang("app", SOURCE, flags);
        Self(folder)
    }

    /// With its recording, `app.rec`.
    fn recorded(flags: &[&str]) -> Self {
        let app = Self::built(flags);
        app.0.record_app();
        app
    }

    fn runahead(&self, words: &str) -> Command {
        self.0.runahead(words.split_whitespace())
    }

    #[track_caller]
    fn llvm(&self, tool: &str, words: &str) -> Finished {
        self.0.command(llvm_tool(tool)).args(words.split_whitespace()).succeeds()
    }

    /// The text profile that `gen` makes.
    #[track_caller]
    fn text(&self, words: &str) -> String {
        self.runahead(&format!("gen --binary app --format text -o - {words}")).succeeds().stdout
    }

    /// The text profile that llvm-profgen makes.
    #[track_caller]
    fn peer_text(&self, words: &str) -> String {
        self.llvm("llvm-profgen", &format!("--binary app --format text -o peer.txt {words}"));
        self.0.read("peer.txt")
    }

    #[track_caller]
    fn agrees_with_peer(&self, words: &str) -> String {
        let text = self.text(words);
        assert_same(&text, &self.peer_text(words), words);
        text
    }

    /// A threshold that parts the hotter records of a profile from the colder. Counts follow the
    /// speed of the machine, so no fixed number would.
    #[track_caller]
    fn middle_total(&self, words: &str) -> u64 {
        let profile = Profile::from_bytes(self.text(words).as_bytes()).unwrap();
        let mut totals = Vec::from_iter(profile.functions().map(|(_, samples)| samples.total));
        totals.sort_unstable();
        totals[totals.len() / 2]
    }

    /// What clang says as it compiles the program with `app.prof`.
    fn rebuild(&self, flags: &[&str], more: &str) -> String {
        let words = format!("{} -fprofile-sample-use=app.prof -c app.c {more}", flags.join(" "));
        self.llvm("clang", &words).stderr
    }
}

/// Shows the first line that differs, since profiles are long.
#[track_caller]
fn assert_same(ours: &str, theirs: &str, what: &str) {
    let difference = (1..).zip(ours.lines().zip(theirs.lines())).find(|(_, (a, b))| a != b);
    assert_eq!(difference, None, "ours, then LLVM's: {what}");
    assert_eq!(ours.len(), theirs.len(), "{what}");
}
