//! The result of a run: for the terminal, and as files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};
use runahead_files::{Amount, Printable};
use runahead_timing::median;
use serde::Serialize;

use crate::proof::{Agreement, CONFIDENCE, Times};
use crate::tune::Trial;
use crate::variant::{Staged, Variant};
use crate::workshop::Candidate;
use crate::{Flags, Ingredient, Options, Phase, Project, bolt, flags};

/// Below this share of the run in the build's own code, the user is told where the limit lies.
const MOSTLY_OWN: f64 = 0.7;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Faster,
    Slower,
    WithinNoise,
}

#[derive(Debug, Serialize)]
struct Timing {
    method: &'static str,
    on_training_input: bool,
    baseline_seconds: Vec<f64>,
    optimized_seconds: Vec<f64>,
}

/// What was built and how it compares. It is also `result.json`.
#[derive(Debug, Serialize)]
pub struct Report {
    verdict: Verdict,
    speedup: f64,
    /// The upper end is infinite, and so null in JSON, if the rounds were too few.
    interval: [f64; 2],
    confidence: f64,
    output: Agreement,
    applied_share: f64,
    own_code_share: f64,
    compiler: String,
    recipe: String,
    flags: Flags,
    cargo_settings: Vec<String>,
    bolt_options: Vec<&'static str>,
    baseline: PathBuf,
    optimized: PathBuf,
    profile: PathBuf,
    companions: Vec<PathBuf>,
    timing: Timing,
    trials: Vec<Trial>,
}

impl Report {
    pub(crate) fn new(
        project: &Project,
        best: &Candidate,
        output: Agreement,
        times: &Times,
        trials: Vec<Trial>,
        options: &Options,
        folder: &Path,
    ) -> Result<Self> {
        let in_folder = |file: &Path| folder.join(file.file_name().unwrap_or_default());
        let profile = in_folder(&best.training.profile);
        let estimate = times.speedup();
        let optimized = folder.join("optimized");
        let (companions, beside) =
            (best.variant.companions().iter(), companions_folder(&optimized));
        Ok(Self {
            verdict: match (estimate.low > 1.0, estimate.high < 1.0) {
                (true, _) => Verdict::Faster,
                (_, true) => Verdict::Slower,
                _ => Verdict::WithinNoise,
            },
            speedup: estimate.value,
            interval: [estimate.low, estimate.high],
            confidence: CONFIDENCE,
            output,
            applied_share: best.applied,
            own_code_share: best.training.own_share,
            compiler: best.training.compiler.to_string(),
            recipe: best.recipe.to_string(),
            flags: flags(
                &best.training.compiler,
                &best.recipe,
                &Phase::Optimized(profile.clone()),
            )?,
            cargo_settings: match project {
                Project::Cargo(cargo) if best.recipe.has(Ingredient::Lto) => {
                    cargo.lto_settings().into()
                }
                _ => Vec::new(),
            },
            bolt_options: if best.recipe.has(Ingredient::Bolt) {
                bolt::OPTIONS.into()
            } else {
                Vec::new()
            },
            baseline: folder.join("baseline"),
            optimized,
            profile,
            companions: companions
                .map(|part| beside.join(part.place.file_name().unwrap_or_default()))
                .collect(),
            timing: Timing {
                method: if times.side_by_side {
                    "CPU time, side by side on one core"
                } else {
                    "wall time, in turn"
                },
                on_training_input: options.bench.as_ref().is_none_or(|task| *task == options.train),
                baseline_seconds: times.baseline.clone(),
                optimized_seconds: times.candidate.clone(),
            },
            trials,
        })
    }
}

/// Writes every file beside its destination first, so that they replace an earlier run's together.
pub(crate) fn publish(
    report: &Report,
    baseline: &Variant,
    best: &Candidate,
    scratch: &Path,
) -> Result<()> {
    let json = scratch.join("result.json");
    fs::write(&json, serde_json::to_string_pretty(report)? + "\n")?;
    let mut staged = vec![Staged::copy(&best.training.profile, &report.profile)?];
    let mut earlier = BTreeSet::new();
    for (variant, binary) in [(baseline, &report.baseline), (&best.variant, &report.optimized)] {
        staged.push(Staged::copy(&variant.binary().copy, binary)?);
        let folder = companions_folder(binary);
        earlier.extend(fs::read_dir(&folder).into_iter().flatten().flatten().map(|it| it.path()));
        for part in variant.companions() {
            for path in part.names().map(|name| folder.join(name)) {
                staged.push(Staged::copy(&part.copy, &path)?);
                earlier.remove(&path);
            }
        }
    }
    staged.push(Staged::copy(&json, &report.optimized.with_file_name("result.json"))?);
    staged.into_iter().try_for_each(Staged::commit)?;
    // On LD_LIBRARY_PATH, an earlier run's library would be loaded in place of today's.
    earlier.iter().filter(|path| path.is_file()).try_for_each(|path| {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
    })
}

fn companions_folder(binary: &Path) -> PathBuf {
    let mut folder = binary.as_os_str().to_owned();
    folder.push("-files");
    folder.into()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { speedup, interval: [low, high], timing, .. } = self;
        let interval = match high.is_finite() {
            true => format!("{:.0}% interval {low:.3} to {high:.3}", self.confidence * 100.0),
            false => "too few rounds for an interval".to_owned(),
        };
        match self.verdict {
            Verdict::Faster => writeln!(f, "\nFaster: {speedup:.3}x ({interval})\n"),
            Verdict::Slower => {
                writeln!(f, "\nSlower: {speedup:.3}x ({interval}). Keep your ordinary build.\n")
            }
            Verdict::WithinNoise => {
                writeln!(f, "\nNo gain shown: {speedup:.3}x is within the noise ({interval})\n")
            }
        }?;
        let mut row = |label: &str, text: &str| writeln!(f, "  {label:<10}{}", Printable(text));
        let seconds =
            [&timing.baseline_seconds, &timing.optimized_seconds].map(|times| median(times));
        let rounds = Amount(timing.baseline_seconds.len() as u64, "round");
        row(
            "Time",
            &format!(
                "{:.3} s to {:.3} s: medians of {rounds}, {}",
                seconds[0], seconds[1], timing.method
            ),
        )?;
        if timing.on_training_input {
            row("", "on the training input; another input is a fairer test")?;
        }
        row(
            "Output",
            match self.output {
                Agreement::Identical => "the same as the baseline's",
                Agreement::SteadyLines => {
                    "varies between runs; has every line that the baseline always prints"
                }
                Agreement::NotCompared => "not compared; only the exit status was",
            },
        )?;
        row(
            "Profile",
            &format!("{:.0}% applied by {}", self.applied_share * 100.0, self.compiler),
        )?;
        if self.own_code_share < MOSTLY_OWN {
            row(
                "",
                &format!(
                    "only {:.0}% of the recorded work is in code that this build makes",
                    self.own_code_share * 100.0
                ),
            )?;
        }
        row("Recipe", &self.recipe)?;
        let bolt: Vec<_> = self.bolt_options.iter().map(|option| option.to_string()).collect();
        for (label, words) in [
            ("Compile", &self.flags.compile),
            ("Link", &self.flags.link),
            ("Cargo", &self.cargo_settings),
            ("BOLT", &bolt),
        ] {
            if !words.is_empty() {
                row(label, &crate::flags::for_shell(words))?;
            }
        }
        row("Binary", &self.optimized.to_string_lossy())?;
        self.companions.iter().try_for_each(|file| row("With", &file.to_string_lossy()))
    }
}
