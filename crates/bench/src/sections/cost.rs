//! What recording costs on a stopwatch and in memory, and how many branches it yields.

use std::process::Command;

use anyhow::{Context, Result};
use runahead_timing::{in_turn, speedup};

use crate::Bench;
use crate::commands::{CONFIDENCE, Runs, time};
use crate::corpus::Input;
use crate::table::Table;

/// Hardware records 32 branches a sample, and perf takes 4,000 samples a second by default.
const LBR_BRANCHES_PER_SECOND: f64 = 32.0 * 4000.0;

pub fn run(bench: &Bench) -> Result<()> {
    let mut table = Table::new(
        "The cost of `record` at its default, `--overhead 10`, on `train` (95% intervals)",
        ["Program", "Stopwatch ratio", "Taken branches/s", "Times LBR's rate", "Peak memory"]
            .into_iter()
            .chain(bench.peers.then_some("`perf record --call-graph dwarf`")),
    );
    let folder = tempfile::tempdir()?;
    let recording = folder.path().join("train.rec");
    for program in &bench.programs {
        let plain = program.command(program.profiling()?, Input::Train);
        let recorded = bench.record(&recording, &[], &plain);
        let mut perf = Command::new("perf");
        perf.args(["record", "--all-user", "--call-graph=dwarf", "-o"]);
        perf.arg(folder.path().join("perf.data")).arg(plain.get_program()).args(plain.get_args());
        let mut commands = vec![plain, recorded];
        commands.extend(bench.peers.then_some(perf));
        let runs = time(&mut commands, bench.rounds(8), in_turn)?;
        let (plain, recorded) = (&runs[0], &runs[1]);
        let last = recorded.0.last().context("no rounds")?;
        let rate =
            bench.summary(&recording)?["taken_branches"].as_f64().context("no taken_branches")?
                / last.wall;
        // The largest of the recorder's processes and the program, so an upper bound for each.
        let memory = recorded.0.iter().map(|usage| usage.peak_memory).max().unwrap_or(0);
        let slowdown = |runs: &Runs| speedup(&runs.wall(), &plain.wall(), CONFIDENCE).to_string();
        let cells = [
            program.name.clone(),
            slowdown(recorded),
            format!("{:.1} million", rate / 1e6),
            format!("{:.0}", rate / LBR_BRANCHES_PER_SECOND),
            format!("{} MiB", memory >> 20),
        ];
        table.row(cells.into_iter().chain(runs.get(2).map(slowdown)));
    }
    table.print();
    Ok(())
}
