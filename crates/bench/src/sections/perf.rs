//! Converting perf.data, beside llvm-profgen. The branch stacks are simulated.

use std::env;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use runahead_binary::{Binary, Storage};
use runahead_fixtures::{PerfData, Walk};
use runahead_timing::in_turn;

use crate::Bench;
use crate::commands::{compared, llvm_tool, output, time};
use crate::table::Table;

/// Intel's depth since Skylake.
const DEPTH: usize = 32;
const DISTINCT_SAMPLES: usize = 5000;
/// Samples start in about this many functions.
const FUNCTIONS: usize = 300;
const SAMPLES_PER_ROUND: usize = 4000;

/// `$RUNAHEAD_BENCH_BINARY` adds a file of your own, such as a kernel.
pub fn run(bench: &Bench) -> Result<()> {
    let mut binaries = Vec::new();
    for program in &bench.programs {
        binaries.push((program.name.clone(), program.profiling()?));
    }
    binaries.extend(env::var("RUNAHEAD_BENCH_BINARY").map(|path| (path.clone(), path.into())));
    let folder = tempfile::tempdir()?;
    let [data, profile] = ["perf.data", "profile"].map(|name| folder.path().join(name));
    let convert = |mut command: Command, binary: &Path| {
        command.arg("--perfdata").arg(&data).arg("--binary").arg(binary).arg("-o").arg(&profile);
        // llvm-profgen leaves perf's text in the working folder.
        command.arg("--format=text").current_dir(folder.path());
        command
    };

    let columns = ["Binary", "runahead", "llvm-profgen", "Times faster", "Same profile"];
    let title = "A profile from 20 MB of perf.data: median stopwatch time and peak memory";
    let mut table = Table::new(title, &columns[..if bench.peers { 5 } else { 2 }]);
    for (name, binary) in &binaries {
        simulate(binary, 20, &data)?;
        let mut commands = vec![convert(bench.runahead(["gen"]), binary)];
        commands.extend(bench.peers.then(|| convert(llvm_tool("llvm-profgen"), binary)));
        let runs = time(&mut commands, bench.rounds(6), in_turn)?;
        let mut row = Vec::from_iter([name.clone()].into_iter().chain(compared(&runs)));
        if let [ours, peer] = &mut commands[..] {
            let text = |command| output(command).and_then(|_| Ok(fs::read(&profile)?));
            row.push(if text(ours)? == text(peer)? { "yes" } else { "no" }.into());
        }
        table.row(row);
    }
    table.print();

    let Some((name, binary)) = binaries.first() else { return Ok(()) };
    let mut table = Table::new(&format!("Longer recordings of {name}"), ["Input", "runahead"]);
    for megabytes in [200, 2000] {
        simulate(binary, megabytes, &data)?;
        let runs = time(&mut [convert(bench.runahead(["gen"]), binary)], 1, in_turn)?;
        table.row([format!("{megabytes} MB"), runs[0].cost()]);
    }
    table.print();
    Ok(())
}

fn simulate(binary: &Path, megabytes: usize, out: &Path) -> Result<()> {
    let storage = Storage::default();
    let binary = Binary::open(&storage, binary)?;
    let one_in = binary.symbols().all().len().div_ceil(FUNCTIONS);
    let is_start =
        |name: &[u8]| name.iter().map(|&byte| usize::from(byte)).sum::<usize>() % one_in == 0;
    let samples: Vec<_> = Walk::new(&binary, DEPTH, is_start).take(DISTINCT_SAMPLES).collect();
    let mut data = PerfData::new(BufWriter::new(File::create(out)?), false);
    let bias = runahead_fixtures::bias(&binary);
    data.load(&binary, bias);
    let count = megabytes * 1_000_000 / (48 + 24 * DEPTH);
    for (index, sample) in samples.iter().cycle().take(count).enumerate() {
        data.sample(sample, bias);
        if index % SAMPLES_PER_ROUND == 0 {
            data.end_round();
        }
    }
    Ok(data.finish().map(drop)?)
}
