//! `report`, and the exports that share its call stacks.

mod browser;
mod exports;
mod page;
mod terminal;
mod untrusted;

use std::path::Path;

use crate::support::{Finished, Folder, Run, llvm_tool};

/// Its loops, branches and calls have known ratios.
const APP: &str = include_str!("app.c");
const FLAGS: [&str; 4] = ["-O1", "-g", "-fno-unroll-loops", "-DMANY=30"];

/// A folder with `app.c`, `app` and `app.rec`.
struct Recorded(Folder);

impl Recorded {
    fn new() -> Self {
        Self::build(&llvm_tool("clang"), APP, &[])
    }

    fn build(compiler: &Path, source: &str, flags: &[&str]) -> Self {
        let recorded = Self(Folder::new());
        recorded.add(compiler, "app", source, flags);
        recorded
    }

    /// Builds and records another program.
    fn add(&self, compiler: &Path, name: &str, source: &str, flags: &[&str]) {
        self.0.compile(compiler, &format!("{name}.c"), source, &[&FLAGS, flags].concat());
        let (output, program) = (format!("{name}.rec"), format!("./{name}"));
        self.0.runahead(["record", "--overhead=300", "-o", &output, "--", &program]).succeeds();
    }

    #[track_caller]
    fn report(&self, options: &[&str]) -> Finished {
        self.0.runahead([&["report", "app.rec"], options].concat()).succeeds()
    }
}

/// The first line of `text` that holds `part`.
#[track_caller]
fn line_with<'a>(text: &'a str, part: &str) -> &'a str {
    text.lines().find(|line| line.contains(part)).unwrap_or_else(|| panic!("no {part} in\n{text}"))
}

/// The first row of a table of functions that is for `name`. Any function of the C library or the
/// loader may be there too, so a part of a name will not do.
#[track_caller]
fn row_of<'a>(table: &'a str, name: &str) -> &'a str {
    let row = table.lines().find(|line| line.ends_with(&format!("  {name}")));
    row.unwrap_or_else(|| panic!("no {name} in\n{table}"))
}

/// Checks the number that comes right before `words`.
#[track_caller]
fn assert_figure(text: &str, words: &str, expected: f64) {
    let line = line_with(text, words);
    let before = line.split(words).next().unwrap();
    let digits = before.rsplit(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap();
    let figure: f64 = digits.parse().unwrap_or_else(|_| panic!("no figure in {line}"));
    assert!((figure / expected - 1.0).abs() < 0.05, "{expected} was expected in {line}");
}
