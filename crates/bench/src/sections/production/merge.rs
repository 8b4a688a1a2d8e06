//! Merging a fleet's recordings.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::recordings_in;
use super::server::{self, Process, Server, TRAIN};
use crate::Bench;
use crate::table::Table;

const DISTINCT: usize = 12;

/// At this overhead, a second holds as many bursts as minutes do at the default.
fn recordings(bench: &Bench) -> Result<Vec<PathBuf>> {
    let folder = bench.cache.join("redis/fleet");
    if recordings_in(&folder).map_or(0, |files| files.len()) < DISTINCT {
        let mut server = Server::start(&server::baseline(bench)?, TRAIN)?;
        let mut command = server.recorder(bench, &folder);
        let recorder = Process::start(command.args(["--overhead=300", "--interval=1"]))?;
        server.client.saturate(Duration::from_secs(DISTINCT as u64 + 1))?;
        recorder.terminate()?;
    }
    recordings_in(&folder)
}

/// Fills `folder` with `count` links to `sources`, and gives their bytes.
fn link(sources: &[PathBuf], count: usize, folder: &Path) -> Result<u64> {
    fs::create_dir(folder)?;
    let link = |(index, source): (usize, &PathBuf)| {
        fs::hard_link(source, folder.join(format!("{index}.rec")))?;
        Ok(source.metadata()?.len())
    };
    sources.iter().cycle().take(count).enumerate().map(link).sum()
}

pub fn run(bench: &Bench) -> Result<()> {
    let sources = recordings(bench)?;
    let mut table = Table::new(
        &format!("Merging recordings of Redis, {} of them distinct", sources.len()),
        ["Files", "Flags", "Input", "Bursts", "Result", "Stopwatch", "CPU time", "Peak memory"],
    );
    for (count, flags) in [(1000, &[][..]), (10_000, &[]), (10_000, &["--by-build-id"])] {
        let folder = tempfile::tempdir_in(&bench.cache)?;
        let (inputs, result) = (folder.path().join("inputs"), folder.path().join("result"));
        let bytes = link(&sources, count, &inputs)?;
        let mut merge = bench.runahead(["merge", "-o"]);
        let usage = runahead_timing::run(merge.args([&result, &inputs]).args(flags))?;
        ensure!(usage.status.success(), "{merge:?}: {}", usage.status);
        let results = if flags.is_empty() { vec![result] } else { recordings_in(&result)? };
        let (mut size, mut bursts) = (0, 0);
        for result in &results {
            size += result.metadata()?.len();
            bursts = bursts.max(bench.summary(result)?["bursts"].as_u64().unwrap_or(0));
        }
        table.row([
            count.to_string(),
            flags.join(" "),
            format!("{} MB", bytes / 1_000_000),
            bursts.to_string(),
            format!("{} kB", size / 1000),
            format!("{:.1} s", usage.wall),
            format!("{:.1} s", usage.cpu),
            format!("{} MiB", usage.peak_memory >> 20),
        ]);
    }
    table.print();
    Ok(())
}
