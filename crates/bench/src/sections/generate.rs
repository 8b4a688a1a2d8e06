//! The time and memory that `gen` takes, beside llvm-profgen on the same input.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use runahead_timing::in_turn;

use crate::Bench;
use crate::commands::{compared, llvm_tool, output, time};
use crate::corpus::{Input, PROBE_FLAGS, Program};
use crate::table::Table;

struct Case {
    title: &'static str,
    has_probes: bool,
    /// The format of `export` that both tools read, and the flags that read it.
    format: &'static str,
    flags: &'static [&'static str],
}

const CASES: [Case; 2] = [
    Case {
        title: "A line profile from ranges",
        has_probes: false,
        format: "ranges",
        flags: &["--use-offset=0", "--unsymbolized-profile"],
    },
    Case {
        title: "A probe profile with contexts from a perf script",
        has_probes: true,
        format: "perf-script",
        flags: &["--perfscript"],
    },
];

pub fn run(bench: &Bench) -> Result<()> {
    let columns = [
        "Program",
        "From the recording",
        "From the export",
        "llvm-profgen",
        "Times faster",
        "Same profile",
    ];
    for case in &CASES {
        let title = format!("{}: median stopwatch time and peak memory", case.title);
        let mut table = Table::new(&title, &columns[..if bench.peers { 6 } else { 3 }]);
        for program in bench.programs.iter().filter(|program| !(program.is_rust && case.has_probes))
        {
            table.row(measure(bench, program, case, tempfile::tempdir()?.path())?);
        }
        table.print();
    }
    Ok(())
}

fn measure(bench: &Bench, program: &Program, case: &Case, folder: &Path) -> Result<Vec<String>> {
    let binary = match case.has_probes {
        true => program.cached_build("probes", PROBE_FLAGS)?,
        false => program.profiling()?,
    };
    let [recording, export, profile] = ["rec", "export", "prof"].map(|name| folder.join(name));
    output(&mut bench.record(&recording, &[], &program.command(&binary, Input::Train)))?;
    let mut exporter = bench.runahead(["export", "--format", case.format, "--binary"]);
    output(exporter.args([&binary, &recording]).arg("-o").arg(&export))?;

    let mut commands = vec![bench.runahead(["gen"]), bench.runahead(["gen"])];
    commands.extend(bench.peers.then(|| llvm_tool("llvm-profgen")));
    commands[0].arg(&recording);
    commands[1..].iter_mut().for_each(|command| _ = command.args(case.flags).arg(&export));
    for command in &mut commands {
        command.arg("--binary").arg(&binary).arg("-o").arg(&profile);
    }
    let runs = time(&mut commands, bench.rounds(6), in_turn)?;

    let mut row = vec![program.name.clone(), runs[0].cost()];
    row.extend(compared(&runs[1..]));
    if let [_, ours, peer] = &mut commands[..] {
        let text = |command: &mut Command| -> Result<_> {
            output(command.arg("--format=text"))?;
            Ok(fs::read(&profile)?)
        };
        row.push(if text(ours)? == text(peer)? { "yes" } else { "no" }.into());
    }
    Ok(row)
}
