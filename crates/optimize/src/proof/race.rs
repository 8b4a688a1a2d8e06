//! Runs variants of the program against each other.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use runahead_timing::{Estimate, Usage, on_one_core, shuffled, speedup};

use super::{Agreement, Expected};
use crate::variant::{Staged, Variant};
use crate::{Task, process, progress};

/// So two equal builds show a gain once in 200 tries.
pub(crate) const CONFIDENCE: f64 = 0.99;
/// Before output counts as changed, the baseline gets this many runs to show that its own varies.
const SECOND_CHANCES: usize = 5;

/// Seconds, round by round.
#[derive(Debug)]
pub(crate) struct Times {
    pub baseline: Vec<f64>,
    pub candidate: Vec<f64>,
    pub side_by_side: bool,
}

impl Times {
    pub fn speedup(&self) -> Estimate {
        speedup(&self.baseline, &self.candidate, CONFIDENCE)
    }
}

/// A task, and what the baseline does with it.
pub(crate) struct Race<'a> {
    task: &'a Task,
    baseline: &'a Variant,
    expected: Expected,
    /// Of one run of the baseline.
    pub seconds: f64,
}

impl<'a> Race<'a> {
    pub fn new(task: &'a Task, baseline: &'a Variant) -> Result<Self> {
        let started = Instant::now();
        let expected = output(task, baseline, "the baseline")?;
        Ok(Self { task, baseline, expected, seconds: started.elapsed().as_secs_f64() })
    }

    /// Fails if `candidate` fails or, unless `ignore_output`, prints something else.
    pub fn check(&mut self, candidate: &Variant, ignore_output: bool) -> Result<Agreement> {
        let found = output(self.task, candidate, "the optimized build")?;
        if ignore_output {
            return Ok(Agreement::NotCompared);
        }
        for chance in 0..=SECOND_CHANCES {
            if chance > 0 {
                self.expected.narrow(&output(self.task, self.baseline, "the baseline")?);
            }
            if let Some(agreement) = self.expected.compare(&found) {
                return Ok(agreement);
            }
        }
        bail!(
            "the optimized build changes the output of {}. The usual cause is undefined behaviour in \
             the program: try -fsanitize=undefined. If the difference is harmless, such as a printed \
             time, add --ignore-output",
            self.task
        )
    }

    /// Times two variants. `may_overlap` lets them run at once, if the task allows it.
    pub fn time(
        &self,
        title: &str,
        pair: [&Variant; 2],
        rounds: usize,
        may_overlap: bool,
    ) -> Result<Times> {
        let binary = &self.baseline.binary().place;
        let side_by_side = may_overlap
            && self.baseline.companions().is_empty()
            && self.task.command_for_copy(binary, binary).is_some();
        let done = AtomicUsize::new(0);
        let detail = || format!("{} of {rounds} rounds, ", done.load(Ordering::Relaxed));
        progress::step(title, detail, || {
            let mut times = Times { baseline: Vec::new(), candidate: Vec::new(), side_by_side };
            for _ in 0..rounds {
                let [first, second] =
                    if side_by_side { self.at_once(pair)? } else { self.in_turn(pair)? };
                times.baseline.push(first);
                times.candidate.push(second);
                done.fetch_add(1, Ordering::Relaxed);
            }
            Ok(times)
        })
    }

    fn in_turn(&self, pair: [&Variant; 2]) -> Result<[f64; 2]> {
        let mut seconds = [0.0; 2];
        for index in shuffled(2) {
            pair[index].install()?;
            let command = self.task.command(&[], &pair[index].binary().place);
            seconds[index] = self.succeeded(runahead_timing::run(&mut silenced(command))?)?.wall;
        }
        Ok(seconds)
    }

    fn at_once(&self, pair: [&Variant; 2]) -> Result<[f64; 2]> {
        let mut commands = Vec::new();
        for binary in pair.map(Variant::binary) {
            // For fresh pages, as when installing.
            Staged::copy(&binary.copy, &binary.copy)?.commit()?;
            let command = self.task.command_for_copy(&binary.place, &binary.copy);
            commands.push(silenced(command.context("the program is gone")?));
        }
        let usages = on_one_core(&mut commands)?;
        Ok([self.succeeded(usages[0])?.cpu, self.succeeded(usages[1])?.cpu])
    }

    fn succeeded(&self, usage: Usage) -> Result<Usage> {
        let hint = || ", though it had worked before; it must be repeatable".to_owned();
        process::check_status(usage.status, &format!("a timed run of {}", self.task), hint)?;
        Ok(usage)
    }
}

fn silenced(mut command: Command) -> Command {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn output(task: &Task, variant: &Variant, name: &str) -> Result<Expected> {
    variant.install()?;
    let mut command = task.command(&[], &variant.binary().place);
    Ok(Expected::read(process::capture(&mut command, &format!("{task}, run with {name},"))?)?)
}
