//! What the contextual runtime costs, beside compiler-rt's.

pub mod convert;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use runahead_timing::{in_turn, median, on_one_core, speedup};
use tempfile::TempDir;

use crate::Bench;
use crate::commands::{CONFIDENCE, Runs, llvm_tool, output, time};
use crate::corpus::{Input, Program};
use crate::table::Table;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/sections/contextual");
const DUMP: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../runahead/tests/cli/contextual/programs/dump.cpp");
const ROOT_ENTRIES: u64 = 1 << 20;
const CALLS_PER_ENTRY: u64 = 128;

/// The runtimes, in the order of the columns.
const RUNTIMES: [&str; 3] = ["runahead", "idle", "compiler-rt"];

/// Links objects with each runtime.
struct Linker {
    folder: TempDir,
    /// What each runtime adds to a link.
    inputs: Vec<Vec<String>>,
}

impl Linker {
    fn new(bench: &Bench) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let run = |command: &mut Command| output(command.current_dir(&folder));
        run(&mut bench.runahead(["ctx", "runtime", "--llvm=22", "-o", "runtime.a"]))?;
        run(llvm_tool("clang").args(["-O2", "-c", &format!("{HERE}/idle.c")]))?;
        let mut inputs = vec![vec!["runtime.a".to_owned()], vec!["idle.o".to_owned()]];
        if bench.peers {
            let llvm = run(llvm_tool("llvm-config").args(["--cxxflags", "--ldflags", "--libs"]))?;
            run(llvm_tool("clang++").args(["-O2", "-c", DUMP]).args(llvm.split_whitespace()))?;
            let name = "-print-file-name=libclang_rt.ctx_profile-x86_64.a";
            let words = format!("dump.o {} {llvm}", run(llvm_tool("clang").arg(name))?);
            inputs.push(words.split_whitespace().map(String::from).collect());
        }
        Ok(Self { folder, inputs })
    }

    fn link(&self, object: &Path) -> Result<Vec<PathBuf>> {
        let link = |(name, inputs): (&&str, &Vec<String>)| {
            let mut command = llvm_tool("clang++");
            command.current_dir(&self.folder).arg(object).args(inputs).args(["-o", name]);
            output(&mut command).map(|_| self.folder.path().join(name))
        };
        RUNTIMES.iter().zip(&self.inputs).map(link).collect()
    }

    /// A command that writes its profile to its own name plus `.ctxprof`.
    fn command(binary: &Path, arguments: &[impl AsRef<OsStr>]) -> Command {
        let (mut command, profile) = (Command::new(binary), binary.with_extension("ctxprof"));
        command.args(arguments).env("RUNAHEAD_CTX_FILE", &profile).env("DUMP_FILE", &profile);
        command
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let linker = Linker::new(bench)?;
    corpus(bench, &linker)?;
    threads(bench, &linker)
}

/// The program as one instrumented object, so that only the runtime differs between its builds.
fn instrumented(bench: &Bench, program: &Program) -> Result<PathBuf> {
    // The build ends with -lm, which must add nothing to a partial link.
    fs::create_dir_all(&bench.cache)?;
    fs::write(bench.cache.join("libm.a"), "!<arch>\n")?;
    let libraries = format!("-L{}", bench.cache.display());
    let flags = ["-mllvm", "-profile-context-root=main", "-r", "-nostdlib", &libraries];
    program.cached("contextual", (), |object| program.build(&flags, object))
}

fn peak_memory(runs: &Runs) -> String {
    format!("{} MB", runs.0.iter().map(|usage| usage.peak_memory).max().unwrap_or(0) / 1_000_000)
}

fn corpus(bench: &Bench, linker: &Linker) -> Result<()> {
    let peer = [
        "compiler-rt",
        "Speed-up",
        "Added time",
        "Runtime's own time",
        "Memory",
        "Its memory",
        "Counts",
    ];
    let columns = ["Program", "Plain, s", "runahead", "Idle runtime"].iter();
    let mut table = Table::new(
        "CPU time with `main` as the root, writing included, as a multiple of the plain build's",
        columns.chain(peer.iter().filter(|_| bench.peers)),
    );
    for program in bench.programs.iter().filter(|program| !program.is_rust) {
        let binaries = linker.link(&instrumented(bench, program)?)?;
        let arguments = program.arguments(Input::Train);
        let mut commands = vec![program.command(program.baseline()?, Input::Train)];
        commands.extend(binaries.iter().map(|binary| Linker::command(binary, arguments)));
        let runs = time(&mut commands, bench.rounds(5), on_one_core)?;
        let seconds: Vec<_> = runs.iter().map(Runs::cpu).collect();
        let multiple = |build: usize| speedup(&seconds[build], &seconds[0], CONFIDENCE).value;
        let (ours, idle) = (multiple(1), multiple(2));
        let mut cells = vec![program.name.clone()];
        cells.extend([median(&seconds[0]), ours, idle].map(|value| format!("{value:.2}")));
        if bench.peers {
            let theirs = multiple(3);
            cells.push(format!("{theirs:.2}"));
            cells.push(speedup(&seconds[3], &seconds[1], CONFIDENCE).to_string());
            let shares = [1.0, idle].map(|floor| 100.0 * (ours - floor) / (theirs - floor));
            cells.extend(shares.map(|share| format!("{share:.0}%")));
            cells.extend([&runs[1], &runs[3]].map(peak_memory));
            cells.push(compare_counts(bench, [&binaries[0], &binaries[2]])?);
        }
        table.row(cells);
    }
    table.print();
    Ok(())
}

/// A program that hashes addresses never runs the same way twice.
fn compare_counts(bench: &Bench, binaries: [&Path; 2]) -> Result<String> {
    let in_order = |binary: &Path| -> Result<_> {
        let [written, sorted] = ["ctxprof", "sorted"].map(|ending| binary.with_extension(ending));
        output(bench.runahead(["merge", "-o"]).args([&sorted, &written]))?;
        Ok(sorted)
    };
    // Reading them here would raise the peak memory that later commands inherit.
    let sorted = [in_order(binaries[0])?, in_order(binaries[1])?];
    if Command::new("cmp").arg("--silent").args(sorted).status()?.success() {
        return Ok("identical".into());
    }
    let profiles = binaries.map(|binary| binary.with_extension("ctxprof"));
    let report = output(bench.runahead(["overlap"]).args(profiles))?;
    let share = report.split_whitespace().find(|word| word.ends_with('%'));
    Ok(format!("{} overlap", share.context("overlap printed no share")?))
}

fn threads(bench: &Bench, linker: &Linker) -> Result<()> {
    let object = linker.folder.path().join("threads.o");
    let flags = ["-O2", "-mllvm", "-profile-context-root=root", "-c", &format!("{HERE}/threads.c")];
    output(llvm_tool("clang").args(flags).arg("-o").arg(&object))?;
    let mut binaries = linker.link(&object)?;
    binaries.remove(1);
    let columns = ["Threads", "runahead", "Counted", "Memory", "compiler-rt", "Counted", "Memory"];
    let mut table = Table::new(
        "CPU time per call, entries counted and peak memory, with all threads in one root",
        &columns[..1 + 3 * binaries.len()],
    );
    for (at_once, waves) in [(1, 1), (4, 1), (64, 1), (1024, 1), (4, 256)] {
        let arguments = [at_once, waves, ROOT_ENTRIES / at_once / waves].map(|n| n.to_string());
        let mut commands: Vec<_> =
            binaries.iter().map(|b| Linker::command(b, &arguments)).collect();
        let runs = time(&mut commands, bench.rounds(5), in_turn)?;
        let mut cells = vec![format!("{}, {at_once} at once", at_once * waves)];
        for (binary, runs) in binaries.iter().zip(&runs) {
            let mut show = bench.runahead(["show", "--json", "--max-depth=0"]);
            let shown: serde_json::Value =
                serde_json::from_str(&output(show.arg(binary.with_extension("ctxprof")))?)?;
            let counted = shown["roots"][0]["contexts"][0]["counters"][0].as_f64().unwrap_or(0.0);
            let per_call = median(&runs.cpu()) * 1e9 / (ROOT_ENTRIES * CALLS_PER_ENTRY) as f64;
            let share = 100.0 * counted / ROOT_ENTRIES as f64;
            cells.extend([format!("{per_call:.1} ns"), format!("{share:.1}%"), peak_memory(runs)]);
        }
        table.row(cells);
    }
    table.print();
    Ok(())
}
