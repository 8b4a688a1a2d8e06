//! `optimize`, `cargo runahead`, `flags`, `check` and `doctor`, with real compilers.

mod build_systems;
mod cargo;
mod failures;
mod kept_profiles;
mod recipes;

use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, LLVM_VERSION, Run};

const WORK: &str = include_str!("work.c");
/// Speed is for the benchmarks to judge.
const QUICK: [&str; 2] = ["--rounds=1", "--repeat-for=0"];

fn clang() -> String {
    format!("clang-{LLVM_VERSION}")
}

/// A folder with `main.c` and `work.c`.
fn sources() -> Folder {
    let folder = Folder::new();
    folder.write("main.c", include_str!("main.c"));
    folder.write("work.c", WORK);
    folder
}

fn one_line_build() -> String {
    format!("{} -O2 main.c work.c -o app", clang())
}

fn shell(folder: &Folder, line: &str) -> String {
    folder.command("sh").args(["-c", line]).succeeds().stdout
}

fn optimize(folder: &Folder, build: &str, binary: &str, run: &str) -> Command {
    let mut command = folder
        .runahead(["optimize", "-o", "out", "--build", build, "--binary", binary, "--run", run]);
    command.args(QUICK);
    command
}

fn same_files(folder: &Folder, [a, b]: [&str; 2]) -> bool {
    folder.command("cmp").args([a, b]).finishes().status.success()
}

/// Runs `command`, and checks what every successful run must have written to `out`.
#[track_caller]
fn proven(folder: &Folder, command: &mut Command) -> Value {
    command.succeeds();
    let result: Value = serde_json::from_str(&folder.read("out/result.json")).unwrap();
    assert!(result["applied_share"].as_f64().unwrap() > 0.7, "{result:#}");
    assert_eq!(result["output"], "identical");
    assert!(folder.join(result["profile"].as_str().unwrap()).is_file());
    assert!(!same_files(folder, ["out/baseline", "out/optimized"]));
    result
}

#[test]
fn doctor_finds_the_compilers_or_says_how_to_get_them() {
    let folder = Folder::new();
    let found = folder.runahead(["doctor"]).succeeds().stdout;
    assert!(["clang ", "GCC ", "rustc "].iter().all(|name| found.contains(name)), "{found}");
    let bare = folder.runahead(["doctor"]).env("PATH", folder.path()).finishes();
    assert!(!bare.status.success() && bare.stdout.contains("rustup.rs"), "{bare:?}");
}
