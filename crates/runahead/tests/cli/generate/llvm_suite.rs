//! Runs the commands of llvm-profgen's own tests through both tools. `$RUNAHEAD_LLVM_TESTS` is the
//! folder `llvm/test/tools/llvm-profgen` of LLVM 22's source.

use std::fs;
use std::path::{Path, PathBuf};

use super::App;
use crate::support::{Folder, Run, llvm_tool};

/// Commands with one of these test something other than a profile from an ELF file, or read a file
/// that another tool was to make.
const LEFT_OUT: &[&str] = &[
    "--help",
    "--show-disassembly-only",
    "--show-mmap-events",
    "--data-access-perftrace",
    "--perfscript=%s",
    "--binary=%t",
    ".exe",
    "--fill-zero-for-all-funcs",
    // An early BOLT padded this one's DWARF numbers beyond ten bytes, which gimli refuses.
    "multi-load-segs",
    // Differences that docs/generating-profiles.md lists: two inputs that do not fit their
    // binaries, a context that merges into itself, and one that is only sometimes inlined.
    "fs-discriminator-probe.raw",
    "out-of-bounds.raw",
    "profile-density-cs.raw",
    "recursion-compression-noprobe.perfscript",
];

/// Flags that only print.
const DROPPED: &[&str] = &["--debug-only", "--show-detailed-warning", "--show-density"];

/// The arguments of each llvm-profgen command in a test, with its output file apart.
fn commands(test: &Path) -> Vec<(Vec<String>, String)> {
    let text = String::from_utf8_lossy(&fs::read(test).unwrap()).into_owned();
    let lines = text.lines().filter_map(|line| Some(line.split_once("RUN:")?.1));
    let script =
        Vec::from_iter(lines).join("\n").replace("\\\n", " ").replace("--output ", "--output=");
    let commands = script.lines().filter_map(|line| line.trim().strip_prefix("llvm-profgen "));
    let wanted = commands.filter(|line| !LEFT_OUT.iter().any(|word| line.contains(word)));
    let parse = |line: &str| {
        let words = line.split_whitespace().take_while(|word| word.starts_with('-'));
        let words = words.filter(|word| !DROPPED.iter().any(|flag| word.starts_with(flag)));
        let folder = test.parent().unwrap().to_str().unwrap();
        let (output, words): (Vec<_>, _) = words
            .map(|word| word.replace("%S", folder))
            .partition(|word| word.starts_with("--output="));
        (words, output[0]["--output=".len()..].replace("/dev/null", "%t"))
    };
    wanted.map(parse).collect()
}

#[test]
#[ignore = "needs LLVM's source"]
fn every_profile_equals_llvm_profgens() {
    let suite = PathBuf::from(
        std::env::var_os("RUNAHEAD_LLVM_TESTS").expect("RUNAHEAD_LLVM_TESTS is not set"),
    );
    let (mut compared, mut different) = (0, Vec::new());
    for entry in fs::read_dir(suite.canonicalize().unwrap()).unwrap() {
        let test = entry.unwrap().path();
        if test.extension().is_none_or(|extension| extension != "test") {
            continue;
        }
        let app = App(Folder::new());
        for (words, output) in commands(&test) {
            app.0.command(llvm_tool("llvm-profgen")).args(&words).args(["-o", &output]).succeeds();
            let finished = app.runahead("gen -o ours").args(&words).finishes();
            let text = |file: &str| match words.iter().any(|word| word == "--format=text") {
                true => app.0.read(file),
                false => {
                    app.llvm("llvm-profdata", &format!("merge --sample --text -o - {file}")).stdout
                }
            };
            compared += 1;
            if !finished.status.success() || text("ours") != text(&output) {
                different.push(format!(
                    "{}: {}\n{}",
                    test.display(),
                    words.join(" "),
                    finished.stderr
                ));
            }
        }
    }
    assert!(compared > 80, "only {compared} commands were found");
    assert!(different.is_empty(), "of {compared}:\n{}", different.join("\n"));
    println!("{compared} profiles are equal");
}
