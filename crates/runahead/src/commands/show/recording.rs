//! A recording's statistics and modules, for people and for scripts.

use std::collections::BTreeMap;
use std::io::{self, Write};

use runahead_files::{Output, Printable};
use runahead_recording::{Counter, Recording};
use serde_json::json;

const NANOSECONDS: f64 = 1e9;

/// The median, the 99th percentile and the longest.
fn pauses(recording: &Recording) -> [u64; 3] {
    [0.5, 0.99, 1.0].map(|share| recording.statistics.stop_microseconds.quantile(share))
}

pub fn print_json(recording: &Recording, out: &mut Output) -> io::Result<()> {
    let statistics = &recording.statistics;
    let total = |counter| statistics.get(counter).unwrap_or(0);
    let [p50, p99, max] = pauses(recording);
    let modules: Vec<_> = (recording.module_shares().into_iter())
        .map(|(module, share)| {
            json!({
                "path": module.path.to_string_lossy(),
                "identity": module.identity.to_string(),
                "share": share,
            })
        })
        .collect();
    let mut summary = json!({
        "bursts": total(Counter::BURSTS),
        "instructions": total(Counter::INSTRUCTIONS),
        "taken_branches": total(Counter::TAKEN_BRANCHES),
        "wall_seconds": total(Counter::WALL_NANOSECONDS) as f64 / NANOSECONDS,
        "stopped_seconds": total(Counter::STOPPED_NANOSECONDS) as f64 / NANOSECONDS,
        "stop_microseconds": { "p50": p50, "p99": p99, "max": max },
        "stacks": total(Counter::STACKS),
        "complete_stacks": total(Counter::COMPLETE_STACKS),
        "burst_ends": statistics.burst_ends(),
        "skipped_samples": statistics.skipped(),
        "modules": modules,
    });
    for counter in [Counter::PERF_SAMPLES, Counter::VERIFIED_INSTRUCTIONS, Counter::DIVERGENCES] {
        if let Some(total) = statistics.get(counter) {
            summary[counter.0] = total.into();
        }
    }
    serde_json::to_writer_pretty(&mut *out, &summary)?;
    writeln!(out)
}

pub fn print_text(recording: &Recording, out: &mut Output) -> io::Result<()> {
    let statistics = &recording.statistics;
    let total = |counter| statistics.get(counter).unwrap_or(0);
    let seconds = |counter| total(counter) as f64 / NANOSECONDS;
    let [p50, p99, max] = pauses(recording);
    if let Some(samples) = statistics.get(Counter::PERF_SAMPLES) {
        let plain = if recording.branches.is_empty() { ", without branch records" } else { "" };
        writeln!(out, "Perf samples    {samples}{plain}")?;
    }
    writeln!(out, "Taken branches  {}", total(Counter::TAKEN_BRANCHES))?;
    // perf's files say nothing of these.
    if total(Counter::BURSTS) > 0 || total(Counter::PERF_SAMPLES) == 0 {
        writeln!(out, "Bursts          {}", total(Counter::BURSTS))?;
        writeln!(out, "Instructions    {}", total(Counter::INSTRUCTIONS))?;
        writeln!(out, "Wall time       {:.3} s", seconds(Counter::WALL_NANOSECONDS))?;
        writeln!(out, "Time stopped    {:.3} s", seconds(Counter::STOPPED_NANOSECONDS))?;
        writeln!(
            out,
            "Pauses          median {p50} µs, 99th percentile {p99} µs, longest {max} µs"
        )?;
        let (complete, stacks) = (total(Counter::COMPLETE_STACKS), total(Counter::STACKS));
        writeln!(out, "Whole stacks    {complete} of {stacks}")?;
    }
    if let Some(verified) = statistics.get(Counter::VERIFIED_INSTRUCTIONS) {
        let divergences = total(Counter::DIVERGENCES);
        writeln!(out, "Verified        {verified} instructions, {divergences} divergences")?;
    }
    print_reasons("Why bursts ended", statistics.burst_ends(), out)?;
    print_reasons("Samples not taken", statistics.skipped(), out)?;
    writeln!(out, "\nModules")?;
    for (module, share) in recording.module_shares() {
        writeln!(out, "  {:7.2}%  {module}", share * 100.0)?;
    }
    Ok(())
}

fn print_reasons(title: &str, reasons: &BTreeMap<String, u64>, out: &mut Output) -> io::Result<()> {
    let mut rows: Vec<_> = reasons.iter().collect();
    rows.sort_by(|a, b| b.1.cmp(a.1));
    if !rows.is_empty() {
        writeln!(out, "\n{title}")?;
    }
    rows.iter().try_for_each(|(reason, count)| writeln!(out, "  {count:8}  {}", Printable(reason)))
}
