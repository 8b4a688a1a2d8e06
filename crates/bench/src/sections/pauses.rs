//! How long threads are held when `record` is attached.

use std::process::Stdio;

use anyhow::Result;

use crate::Bench;
use crate::commands::output;
use crate::corpus::Input;
use crate::table::Table;

pub fn run(bench: &Bench) -> Result<()> {
    let mut table = Table::new(
        "Pauses of `record -p` at its default, `--overhead 1`, on `ref`, in microseconds",
        ["Program", "Pauses", "Median", "99th percentile", "Longest"],
    );
    let folder = tempfile::tempdir()?;
    for program in &bench.programs {
        let rounds = (0..bench.rounds(3)).map(|round| folder.path().join(round.to_string()));
        let recordings: Vec<_> = rounds.collect();
        for recording in &recordings {
            let mut target =
                program.command(program.profiling()?, Input::Ref).stdout(Stdio::null()).spawn()?;
            let recorded = output(
                bench.runahead(["record", "-p", &target.id().to_string(), "-o"]).arg(recording),
            );
            target.wait()?;
            recorded?;
        }
        let sum = folder.path().join("sum");
        output(bench.runahead(["merge", "-o"]).arg(&sum).args(&recordings))?;
        let summary = bench.summary(&sum)?;
        let [median, high, longest] =
            ["p50", "p99", "max"].map(|name| summary["stop_microseconds"][name].to_string());
        table.row([program.name.clone(), summary["bursts"].to_string(), median, high, longest]);
    }
    table.print();
    Ok(())
}
