//! What an attached recorder costs a server under load, and what its profile gains.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use runahead_timing::{Estimate, median, shuffled, speedup};

use super::client::Window;
use super::server::{self, Process, REF, Server, TRAIN};
use crate::Bench;
use crate::commands::{CONFIDENCE, output};
use crate::table::Table;

/// How many slices each of two servers gets in a round.
const TURNS: usize = 30;
/// Short, so that both sides of a comparison meet the same state of the machine.
const SLICE: Duration = Duration::from_millis(10);
const SLICES_PER_ROUND: usize = 200;
/// After the recorder's main thread has run, a sample and the refilling of caches may take this
/// many more slices.
const AFTERMATH: usize = 2;
const WARM_UP: Duration = Duration::from_secs(2);
/// What `cost` leaves in the cache for `gain`.
const RECORDING: &str = "redis/attached.rec";

/// The windows of two variants, round by round.
struct Comparison([Vec<Window>; 2]);

impl Comparison {
    /// The second variant's figure over the first's.
    fn ratio(&self, figure: impl Fn(&Window) -> f64) -> Estimate {
        let [first, second] =
            self.0.each_ref().map(|all| all.iter().map(&figure).collect::<Vec<_>>());
        speedup(&second, &first, CONFIDENCE)
    }

    fn throughput(&self, load: &str) -> [String; 4] {
        let mean =
            |all: &[Window]| all.iter().map(Window::throughput).sum::<f64>() / all.len() as f64;
        let [first, second] = self.0.each_ref().map(|all| format!("{:.0}", mean(all)));
        let ratio = self.ratio(Window::throughput);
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

/// Compares all of each round with the slices of it that the recorder slept through.
///
/// Nothing is attached between samples, and they come at random times, so those slices are a fair
/// sample of the unrecorded server. Separate runs differ by ten times what is to be measured.
fn with_and_without(
    recorder: &Process,
    rounds: usize,
    mut load: impl FnMut() -> Result<Window>,
) -> Result<Comparison> {
    let tracer = server::tracer_of(recorder.0.id())?;
    let activity = || fs::read(format!("/proc/{tracer}/schedstat"));
    let (mut rounds_of, mut seen, mut calm) = ([Vec::new(), Vec::new()], activity()?, 0);
    for _ in 0..rounds {
        let (mut without, mut with) = (Window::default(), Window::default());
        for _ in 0..SLICES_PER_ROUND {
            let slice = load()?;
            let before = std::mem::replace(&mut seen, activity()?);
            calm = if before == seen { calm + 1 } else { 0 };
            with.add(&slice);
            if calm > AFTERMATH {
                without.add(&slice);
            }
        }
        ensure!(!without.latencies.is_empty(), "the recorder never slept; the machine is too busy");
        rounds_of[0].push(without);
        rounds_of[1].push(with);
    }
    Ok(Comparison(rounds_of))
}

pub fn cost(bench: &Bench) -> Result<()> {
    let mut server = Server::start(&server::baseline(bench)?, TRAIN)?;
    let recorder = Process::start(&mut server.recorder(bench, &bench.cache.join(RECORDING)))?;
    let rate = server.client.saturate(WARM_UP)?.throughput() / 4.0;
    let rounds = bench.rounds(20);
    let full = with_and_without(&recorder, rounds, || server.client.saturate(SLICE))?;
    let light = with_and_without(&recorder, rounds / 2, || server.client.pace(SLICE, rate))?;
    recorder.terminate()?;

    let mut table = Table::new(
        "Redis with `record -p` at its default (95% intervals)",
        ["", "Unrecorded", "Recorded", "Ratio"],
    );
    table.row(full.throughput("Saturated"));
    table.row(full.latency("Saturated", 99.0));
    [50.0, 99.0, 99.9]
        .into_iter()
        .for_each(|percent| table.row(light.latency("Quarter load", percent)));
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
    for _ in 0..bench.rounds(30) {
        let mut servers = [Server::start(&baseline, REF)?, Server::start(&optimized, REF)?];
        let [first, second] = servers.each_ref().map(|server| &server.client.requests);
        ensure!(first == second, "the optimized server gives other replies");
        let mut round = [Window::default(), Window::default()];
        for variant in (0..TURNS).flat_map(|_| shuffled(2)) {
            round[variant].add(&servers[variant].client.saturate(SLICE)?);
        }
        all.0.iter_mut().zip(round).for_each(|(all, new)| all.push(new));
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
