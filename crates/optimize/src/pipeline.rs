//! The steps of one run, in order.

use std::path::{self, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, iter};

use anyhow::{Context, Result};

use crate::proof::{Agreement, Race, Times};
use crate::report::publish;
use crate::tune::tune;
use crate::variant::Variant;
use crate::workshop::{Candidate, Workshop};
use crate::{Ingredient, Project, Recipe, Report, Task, bolt, process, progress};

/// What to run, what to try, and how to judge it.
#[derive(Debug)]
pub struct Options {
    /// What is recorded.
    pub train: Task,
    /// For how long a short `train` may be repeated, to record more of it.
    pub repeat_for: Duration,
    /// What is timed, if not `train`.
    pub bench: Option<Task>,
    /// Whether to finish with BOLT.
    pub bolt: bool,
    /// How long to search for a better recipe, if at all.
    pub tune: Option<Duration>,
    /// How many times to time each build; by default, as many as fit in a minute.
    pub rounds: Option<usize>,
    /// Whether two copies of the timed task may run at once, on one core.
    pub side_by_side: bool,
    /// Whether the builds may print different things.
    pub ignore_output: bool,
    /// The folder for the results.
    pub output: PathBuf,
}

/// Optimizes the project and writes the results. On failure, earlier results stay as they were.
pub fn optimize(project: Project, options: &Options) -> Result<Report> {
    process::catch_interruptions()?;
    let output = path::absolute(&options.output)?;
    // Fail now rather than after the builds.
    fs::create_dir_all(&output)
        .and_then(|()| tempfile::tempfile_in(&output))
        .with_context(|| format!("cannot write to {}", output.display()))?;
    let mut recipe = Recipe::default();
    if options.bolt {
        bolt::find()?;
        // The search tries BOLT last in any case.
        if options.tune.is_none() {
            recipe = recipe.with(Ingredient::Bolt);
        }
    }

    let mut workshop = Workshop::new(project, options)?;
    let mut best = workshop.candidate(&recipe)?;
    // Last, so that the user's tree is left as their own build leaves it.
    let started = Instant::now();
    let baseline = workshop.baseline(&best.training)?;
    let build_time = started.elapsed();
    let mut judge = Judge::new(options, &baseline)?;
    let mut agreement = judge.check(&best)?;
    let mut trials = Vec::new();
    if let Some(budget) = options.tune {
        (best, trials) =
            tune(&mut workshop, &mut judge, best, build_time, Instant::now() + budget)?;
        agreement = judge.check(&best)?;
    }
    // These runs played no part in choosing the winner, so its luck does not count.
    let times = judge.time("Timing", [&baseline, &best.variant], FINAL)?;
    let report =
        Report::new(&workshop.project, &best, agreement, &times, trials, options, &output)?;
    publish(&report, &baseline, &best, workshop.scratch())?;
    Ok(report)
}

/// How long to time a pair of builds. The number of rounds is fixed beforehand: stopping once the
/// result looks good would make the interval lie.
struct Effort {
    seconds: f64,
    min_rounds: usize,
}

const FINAL: Effort = Effort { seconds: 60.0, min_rounds: 10 };
const SCREENING: Effort = Effort { seconds: 30.0, min_rounds: 5 };
const MAX_ROUNDS: usize = 100;

/// Compares candidates with the baseline.
pub(crate) struct Judge<'a> {
    options: &'a Options,
    /// One for each task; the last is timed.
    races: Vec<Race<'a>>,
}

impl<'a> Judge<'a> {
    fn new(options: &'a Options, baseline: &'a Variant) -> Result<Self> {
        let tasks = iter::once(&options.train)
            .chain(options.bench.as_ref().filter(|task| **task != options.train));
        let races = progress::step("Running the baseline", String::new, || {
            tasks.map(|task| Race::new(task, baseline)).collect::<Result<_>>()
        })?;
        Ok(Self { options, races })
    }

    /// Fails unless the candidate behaves like the baseline in every task.
    pub fn check(&mut self, candidate: &Candidate) -> Result<Agreement> {
        progress::step("Comparing output", String::new, || {
            let ignore = self.options.ignore_output;
            self.races.iter_mut().try_fold(Agreement::Identical, |weakest, race| {
                Ok(weakest.max(race.check(&candidate.variant, ignore)?))
            })
        })
    }

    /// How many times faster `challenger` seems than `best`.
    pub fn screen(&self, best: &Candidate, challenger: &Candidate) -> Result<f64> {
        let times = self.time(
            "Timing against the best so far",
            [&best.variant, &challenger.variant],
            SCREENING,
        )?;
        Ok(times.speedup().value)
    }

    fn time(&self, title: &str, pair: [&Variant; 2], effort: Effort) -> Result<Times> {
        let race = self.races.last().expect("there is a training task");
        let fitting = (effort.seconds / (2.0 * race.seconds)) as usize;
        let scaled = |rounds: usize| (rounds * effort.min_rounds).div_ceil(FINAL.min_rounds);
        let rounds =
            self.options.rounds.map_or(fitting.clamp(effort.min_rounds, MAX_ROUNDS), scaled);
        race.time(title, pair, rounds, self.options.side_by_side)
    }
}
