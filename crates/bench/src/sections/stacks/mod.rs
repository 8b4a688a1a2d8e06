//! Call stacks: how many are complete, whether they are right, and what they cost.

mod snapshots;
mod speed;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use runahead_unwind::Audit;

use crate::Bench;
use crate::commands::output;
use crate::corpus::{Input, Program};
use crate::table::Table;

pub fn run(bench: &Bench) -> Result<()> {
    audit(bench)?;
    speed::run(bench)?;
    completeness(bench)
}

fn percent(part: f64, whole: f64, decimals: usize) -> String {
    format!("{:.decimals$}%", 100.0 * part / whole)
}

/// The ordinary build with no symbol but `_start`, by which perf's complete stacks are known.
fn stripped(program: &Program, label: &str, options: &[&str]) -> Result<PathBuf> {
    let baseline = program.baseline()?;
    program.cached(label, options, |copy| {
        let mut objcopy = Command::new("objcopy");
        objcopy.args(["--strip-all", "--keep-symbol=_start"]).args(options);
        output(objcopy.arg(baseline).arg(copy)).map(drop)
    })
}

fn audit(bench: &Bench) -> Result<()> {
    let mut table = Table::new(
        "The instruction walk against the tables, at every instruction of stripped files",
        ["File", "Instructions", "Agree", "No frame", "Another frame"],
    );
    let mut files = Vec::new();
    for library in ["libc.so.6", "libstdc++.so.6"] {
        let path = output(Command::new("gcc").arg(format!("-print-file-name={library}")))?;
        files.push((library, PathBuf::from(path.trim_end())));
    }
    for program in &bench.programs {
        files.push((&program.name, stripped(program, "stripped", &[])?));
    }
    for (name, path) in files {
        let audit = Audit::of(Arc::new(fs::read(path)?));
        let all = audit.instructions();
        let shares = [audit.agreed, audit.unknown.len(), audit.different.len()]
            .map(|count| percent(count as f64, all as f64, 3));
        table.row([name.to_owned(), all.to_string()].into_iter().chain(shares));
    }
    table.print();
    Ok(())
}

fn completeness(bench: &Bench) -> Result<()> {
    let mut table = Table::new(
        "Stacks that reach the first frame, on `train`",
        ["Program", "With tables", "perf", "Without tables", "perf"],
    );
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("recording");
    for program in &bench.programs {
        let removal = ["--remove-section=.eh_frame", "--remove-section=.eh_frame_hdr"];
        let builds = [stripped(program, "stripped", &[])?, stripped(program, "bare", &removal)?];
        let mut row = vec![program.name.clone()];
        for (build, has_tables) in builds.into_iter().zip([true, false]) {
            let mut run = program.command(build, Input::Train);
            // A program that throws exceptions needs its tables to run at all.
            if !has_tables && output(&mut run).is_err() {
                row.extend(["cannot run"; 2].map(String::from));
                continue;
            }
            output(&mut bench.record(&file, &[], &run))?;
            let summary = bench.summary(&file)?;
            let count = |name: &str| summary[name].as_f64().context("no stacks were counted");
            row.push(percent(count("complete_stacks")?, count("stacks")?, 2));
            row.push(if bench.peers { complete_in_perf(&run, &file)? } else { String::new() });
        }
        table.row(row);
    }
    table.print();
    Ok(())
}

fn complete_in_perf(run: &Command, file: &Path) -> Result<String> {
    let mut record = Command::new("perf");
    record.args(["record", "-N", "-e", "cpu-clock:u", "-F", "200"]);
    record.args(["--user-callchains", "--call-graph", "dwarf", "-o"]);
    output(record.arg(file).arg("--").arg(run.get_program()).args(run.get_args()))?;
    let mut script = Command::new("perf");
    script.args(["script", "-F", "comm,ip,sym", "--no-inline", "--max-stack", "10000", "-i"]);
    let text = output(script.arg(file))?;
    let stacks = text.trim_end().split("\n\n");
    let complete = stacks.clone().filter(|stack| stack.contains(" _start")).count();
    Ok(percent(complete as f64, stacks.count() as f64, 2))
}
