//! Searches for the best recipe, one ingredient at a time.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use crate::Ingredient::{self, Bolt, Layout, Lto, NoPlt, O3, Probes};
use crate::pipeline::Judge;
use crate::workshop::{Candidate, Workshop};
use crate::{bolt, process};

/// By falling promise, except that BOLT has to see the finished binary.
const ORDER: [Ingredient; 6] = [Lto, Probes, O3, NoPlt, Layout, Bolt];
/// An ingredient complicates the user's build, so it has to earn its place.
const MIN_GAIN: f64 = 1.004;

/// What became of one recipe.
#[derive(Debug, Serialize)]
pub(crate) struct Trial {
    pub recipe: String,
    /// Over the best recipe before it.
    pub speedup: Option<f64>,
    pub outcome: String,
}

/// Improves on `best` until `deadline`. `build_time` is how long one build takes.
pub(crate) fn tune(
    workshop: &mut Workshop,
    judge: &mut Judge,
    mut best: Candidate,
    build_time: Duration,
    deadline: Instant,
) -> Result<(Candidate, Vec<Trial>)> {
    let mut trials = Vec::new();
    for ingredient in ORDER {
        if !can_add(&best, ingredient) {
            continue;
        }
        let recipe = best.recipe.with(ingredient);
        let builds = if workshop.is_trained_for(&recipe) { 1 } else { 2 };
        let (mut speedup, mut attempt) = (None, || {
            if ingredient == Bolt {
                bolt::find()?;
            }
            let candidate = workshop.candidate(&recipe)?;
            judge.check(&candidate)?;
            anyhow::Ok((judge.screen(&best, &candidate)?, candidate))
        });
        let outcome = match (Instant::now() + build_time * builds < deadline).then(&mut attempt) {
            None => "skipped: no time left in --budget".to_owned(),
            Some(Err(error)) => {
                process::check_interruption()?;
                format!("dropped: {error:#}")
            }
            Some(Ok((gain, candidate))) => {
                speedup = Some(gain);
                if gain >= MIN_GAIN {
                    best = candidate;
                }
                if gain >= MIN_GAIN { "kept" } else { "no better" }.to_owned()
            }
        };
        let trial = Trial { recipe: recipe.to_string(), speedup, outcome };
        eprintln!("{trial}");
        trials.push(trial);
    }
    Ok((best, trials))
}

fn can_add(best: &Candidate, ingredient: Ingredient) -> bool {
    let is_barred = match ingredient {
        Lto => best.has_own_lto,
        // A library may rely on lazy binding, and would then fail to load.
        NoPlt => best.links_libraries,
        // clang fails to encode the probes of a function that it splits.
        Layout => best.recipe.has(Probes),
        _ => false,
    };
    !is_barred && !best.recipe.has(ingredient) && ingredient.suits(&best.training.compiler)
}

impl std::fmt::Display for Trial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: ", self.recipe)?;
        if let Some(speedup) = self.speedup {
            write!(f, "{speedup:.3}x the best so far, ")?;
        }
        f.write_str(self.outcome.lines().next().unwrap_or_default())
    }
}
