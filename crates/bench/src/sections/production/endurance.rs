//! A recorder that runs for long, and one that is killed again and again.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::recordings_in;
use super::server::{self, Process, Server, TRAIN, status};
use crate::Bench;
use crate::commands::output;
use crate::table::Table;

const KILLS: usize = 200;

/// Starts short-lived programs for ever, one of them from a new file each time.
const CHURN: &str = r#"
    while kill -0 $PPID; do
        rm -f copy; cp "$(command -v gzip)" copy
        seq 100000 | ./copy | cksum
        awk 'BEGIN { for (i = 0; i < 500000; i++) n += i % 7 }'
        echo >>turns
        sleep 0.1
    done"#;

/// The resident memory of a recorder and its workers in MiB, and its open files.
fn footprint(recorder: u32) -> Result<(f64, usize)> {
    let workers = fs::read_to_string(format!("/proc/{recorder}/task/{recorder}/children"))?;
    let mut kibibytes = 0.0;
    for process in workers.split_whitespace().flat_map(str::parse).chain([recorder]) {
        kibibytes += status(process, "VmRSS")?.parse::<f64>()?;
    }
    Ok((kibibytes / 1024.0, fs::read_dir(format!("/proc/{recorder}/fd"))?.count()))
}

fn kilobytes(path: &Path) -> Result<String> {
    Ok(format!("{} kB", path.metadata()?.len() / 1000))
}

pub fn long_run(bench: &Bench) -> Result<()> {
    const INTERVAL: u64 = 10;
    let short = Duration::from_secs(INTERVAL * bench.rounds(6) as u64);
    let mut server = Server::start(&server::baseline(bench)?, TRAIN)?;
    let folder = server.folder.path().to_owned();
    let churn = Process::start(Command::new("sh").args(["-c", CHURN]).current_dir(&folder))?;
    let (recordings, sum) = (folder.join("recordings"), folder.join("sum.rec"));
    let mut command = server.recorder(bench, &recordings);
    command.args([
        "--overhead=10",
        &format!("--interval={INTERVAL}"),
        &format!("-p{}", churn.0.id()),
    ]);
    let recorder = Process::start(&mut command)?;

    let mut table = Table::new(
        "A recorder on Redis and short-lived programs, at ten times the default overhead",
        ["After", "Processes", "Bursts", "Memory", "Open files", "Latest file", "All files merged"],
    );
    let start = Instant::now();
    for times in [1, 2, 5, 10] {
        // A little later, so that the interval's file is there.
        let end = short * times + Duration::from_secs(2);
        server.client.saturate(end.saturating_sub(start.elapsed()))?;
        let (memory, files) = footprint(server::tracer_of(recorder.0.id())?)?;
        output(bench.runahead(["merge", "-o"]).args([&sum, &recordings]))?;
        let latest: PathBuf = recordings_in(&recordings)?.pop().unwrap_or_default();
        table.row([
            format!("{} s", (short * times).as_secs()),
            (7 * folder.join("turns").metadata()?.len()).to_string(),
            bench.summary(&sum)?["bursts"].to_string(),
            format!("{memory:.0} MiB"),
            files.to_string(),
            kilobytes(&latest)?,
            kilobytes(&sum)?,
        ]);
    }
    table.print();
    recorder.terminate()
}

pub fn kills(bench: &Bench) -> Result<()> {
    let mut server = Server::start(&server::baseline(bench)?, TRAIN)?;
    let recordings = server.folder.path().join("recordings");
    let (mut requests, mut while_held) = (0, 0);
    for _ in 0..KILLS {
        let mut command = server.recorder(bench, &recordings);
        let recorder = Process::start(command.args(["--overhead=1000", "--interval=0.02"]))?;
        let (life, id) = (Duration::from_micros(fastrand::u64(..300_000)), server.process.0.id());
        let killer = std::thread::spawn(move || {
            std::thread::sleep(life);
            let tracer = status(id, "TracerPid");
            drop(recorder);
            tracer
        });
        while !killer.is_finished() {
            requests += server.client.saturate(Duration::from_millis(5))?.latencies.len();
        }
        while_held += usize::from(killer.join().expect("killing does not panic")? != "0");
        requests += server.client.saturate(Duration::from_millis(5))?.latencies.len();
        let is_free = !server.process.is_stopped()? && status(id, "TracerPid")? == "0";
        ensure!(is_free, "the server was left stopped or traced");
    }
    // This fails if any is damaged.
    output(bench.runahead(["merge", "-o", "/dev/null"]).arg(&recordings))?;
    let mut table = Table::new(
        "SIGKILL of a recorder on Redis. A wrong reply, a stopped server or a damaged file is an error",
        ["Kills", "While it traced the server", "Replies checked", "Files opened"],
    );
    table.row([KILLS, while_held, requests, recordings_in(&recordings)?.len()]);
    table.print();
    Ok(())
}
