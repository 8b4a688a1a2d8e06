//! What an attached recorder costs a server under load, and what its profile gains.

use std::os::unix::process::CommandExt;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use runahead_timing::{Estimate, median, shuffled, speedup};
use rustix::process::Signal;

use super::client::{Client, Window};
use super::server::{self, Process, REF, Server, TRAIN};
use crate::Bench;
use crate::commands::{CONFIDENCE, output};
use crate::table::Table;

/// Short, so that both windows of a round meet the same state of the machine.
const WINDOW: Duration = Duration::from_millis(150);
const WARM_UP: Duration = Duration::from_secs(2);
/// What `cost` leaves in the cache for `gain`.
const RECORDING: &str = "redis/attached.rec";

/// The windows of two variants, which run in random order in each round.
struct Comparison([Vec<Window>; 2]);

impl Comparison {
    fn run(rounds: usize, mut window: impl FnMut(usize) -> Result<Window>) -> Result<Self> {
        let mut windows = [Vec::new(), Vec::new()];
        for variant in (0..rounds).flat_map(|_| shuffled(2)) {
            windows[variant].push(window(variant)?);
        }
        Ok(Self(windows))
    }

    /// The second variant's figure over the first's.
    fn ratio(&self, figure: impl Fn(&Window) -> f64) -> Estimate {
        let [first, second] =
            self.0.each_ref().map(|all| all.iter().map(&figure).collect::<Vec<_>>());
        speedup(&second, &first, CONFIDENCE)
    }

    fn throughput(&self, load: &str) -> [String; 4] {
        let mean =
            |all: &[Window]| all.iter().map(|it| it.throughput).sum::<f64>() / all.len() as f64;
        let [first, second] = self.0.each_ref().map(|all| format!("{:.0}", mean(all)));
        let ratio = self.ratio(|window| window.throughput);
        [format!("{load}: requests/s"), first, second, ratio.to_string()]
    }

    /// The median of the windows' quantiles.
    fn latency(&self, load: &str, percent: f64) -> [String; 4] {
        let quantile = |window: &Window| {
            let mut sorted = window.latencies.clone();
            sorted.sort_by(f64::total_cmp);
            sorted[((sorted.len() - 1) as f64 * percent / 100.0).round() as usize]
        };
        let [first, second] = self.0.each_ref().map(|all| {
            format!("{:.0} µs", 1e6 * median(&all.iter().map(quantile).collect::<Vec<_>>()))
        });
        [format!("{load}: p{percent} latency"), first, second, self.ratio(quantile).to_string()]
    }
}

pub fn cost(bench: &Bench) -> Result<()> {
    let mut server = Server::start(&server::baseline(bench)?, TRAIN)?;
    // In a group of its own, it is not orphaned, and so can be suspended.
    let mut command = server.recorder(bench, &bench.cache.join(RECORDING));
    let recorder = Process::start(command.process_group(0))?;
    let half_rate = server.client.saturate(WARM_UP)?.throughput / 2.0;
    let mut compare = |rounds, load: &dyn Fn(&mut Client) -> Result<Window>| {
        Comparison::run(rounds, |variant| {
            let is_off = variant == 0;
            while recorder.is_stopped()? != is_off {
                recorder.signal(if is_off { Signal::TSTP } else { Signal::CONT })?;
                thread::sleep(Duration::from_millis(1));
            }
            load(&mut server.client)
        })
    };
    let rounds = bench.rounds(240);
    let full = compare(rounds, &|client| client.saturate(WINDOW))?;
    let half = compare(rounds / 3, &|client| client.pace(WINDOW, half_rate))?;
    recorder.terminate()?;

    let mut table = Table::new(
        "Redis with `record -p` at its default (95% intervals)",
        ["", "Unrecorded", "Recorded", "Ratio"],
    );
    table.row(full.throughput("Saturated"));
    table.row(full.latency("Saturated", 99.0));
    [50.0, 99.0].into_iter().for_each(|percent| table.row(half.latency("Half load", percent)));
    table.print();
    let summary = output(bench.runahead(["show"]).arg(bench.cache.join(RECORDING)))?;
    println!("\n{}", summary.split("\n\n").next().unwrap_or_default());
    Ok(())
}

pub fn gain(bench: &Bench) -> Result<()> {
    let (baseline, recording) = (server::baseline(bench)?, bench.cache.join(RECORDING));
    if !recording.exists() {
        cost(bench)?;
    }
    let profile = recording.with_extension("prof");
    let mut generate = bench.runahead(["gen", "--binary"]);
    output(generate.args([&baseline, &recording]).arg("-o").arg(&profile))?;
    let name = format!("optimized-{:08x}", crc32fast::hash(&fs::read(&profile)?));
    let optimized =
        server::build(bench, &name, &format!("-fprofile-sample-use={}", profile.display()))?;

    // Where a process's memory lies sways its speed, so each is started many times.
    let mut all = Comparison([Vec::new(), Vec::new()]);
    for _ in 0..bench.rounds(40) {
        let mut servers = [Server::start(&baseline, REF)?, Server::start(&optimized, REF)?];
        let [first, second] = servers.each_ref().map(|server| &server.client.requests);
        ensure!(first == second, "the optimized server gives other replies");
        let round = Comparison::run(1, |variant| servers[variant].client.saturate(WINDOW))?;
        all.0.iter_mut().zip(round.0).for_each(|(all, new)| all.extend(new));
    }
    let mut table = Table::new(
        "Redis rebuilt with the profile from that recording (95% intervals)",
        ["", "-O2", "With the profile", "Ratio"],
    );
    table.row(all.throughput("Saturated"));
    table.row(all.latency("Saturated", 99.0));
    table.print();
    Ok(())
}
