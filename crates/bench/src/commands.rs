//! Running and timing commands. A command that fails stops the benchmark.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use runahead_timing::{Usage, median, speedup};

/// The confidence of every interval that is printed.
pub const CONFIDENCE: f64 = 0.95;

/// A command for one of the LLVM tools that scripts/setup installs.
pub fn llvm_tool(name: &str) -> Command {
    Command::new(format!("{name}-22"))
}

/// Runs a command and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let output =
        (command.stdout(Stdio::piped()).stderr(Stdio::piped()).output()).with_context(|| {
            format!("cannot run {command:?}; scripts/setup benchmark installs the peers")
        })?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?}: {}\n{messages}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The usages of one command, round by round.
#[derive(Default, Clone)]
pub struct Runs(pub Vec<Usage>);

impl Runs {
    /// Seconds on a stopwatch.
    pub fn wall(&self) -> Vec<f64> {
        self.0.iter().map(|usage| usage.wall).collect()
    }

    /// Seconds of CPU time.
    pub fn cpu(&self) -> Vec<f64> {
        self.0.iter().map(|usage| usage.cpu).collect()
    }

    /// The median stopwatch time and the peak memory, for a table.
    pub fn cost(&self) -> String {
        let memory = self.0.iter().map(|usage| usage.peak_memory).max().unwrap_or(0);
        let milliseconds = median(&self.wall()) * 1e3;
        format!("{milliseconds:.0$} ms, {1} MiB", usize::from(milliseconds < 10.0), memory >> 20)
    }
}

/// Cells for what our command cost and, if a peer's runs follow, for its cost and the ratio.
pub fn compared(runs: &[Runs]) -> impl Iterator<Item = String> {
    let ratio = runs.get(1).map(|peer| speedup(&peer.wall(), &runs[0].wall(), CONFIDENCE));
    runs.iter().map(Runs::cost).chain(ratio.map(|ratio| format!("{ratio:.1}")))
}

/// Times the commands, with their output discarded. `round` is [`runahead_timing::in_turn`] or
/// [`runahead_timing::on_one_core`].
pub fn time(
    commands: &mut [Command],
    rounds: usize,
    round: fn(&mut [Command]) -> std::io::Result<Vec<Usage>>,
) -> Result<Vec<Runs>> {
    for command in commands.iter_mut() {
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    }
    let mut runs = vec![Runs::default(); commands.len()];
    for _ in 0..rounds {
        let usages = round(commands).with_context(|| format!("cannot run {commands:?}"))?;
        for ((usage, runs), command) in usages.into_iter().zip(&mut runs).zip(&*commands) {
            ensure!(usage.status.success(), "{command:?}: {}", usage.status);
            runs.0.push(usage);
        }
    }
    Ok(runs)
}
