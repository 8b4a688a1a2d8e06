//! `check`: how much of a profile still fits a build.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use runahead_binary::{Binary, Storage};
use runahead_files::Printable;
use runahead_generate::{Change, Correlation, FunctionFit, Program};
use runahead_profile::Profile;
use serde_json::json;

use crate::input::Input;

#[derive(clap::Args)]
pub struct Args {
    /// The sample profile
    profile: PathBuf,
    /// A build of today's source with the flags from `runahead flags`, not stripped. Repeat it for
    /// each library that is in the profile
    #[arg(long = "binary", value_name = "FILE", required = true)]
    binaries: Vec<PathBuf>,
    /// Fail if less of the profile than this fits
    #[arg(long, value_name = "PERCENT", default_value_t = 80, value_parser = clap::value_parser!(u8).range(..=100))]
    min: u8,
    /// How many of the functions that lose most to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Print every function, as JSON
    #[arg(long)]
    json: bool,
}

fn lost(fit: &FunctionFit) -> f64 {
    (fit.total - fit.in_place - fit.moved).max(0.0)
}

fn describe(fit: &FunctionFit) -> &'static str {
    match fit.change {
        Change::Present if lost(fit) > 0.0 => "lines changed",
        Change::Present if fit.moved > 0.0 => "lines moved",
        Change::Present => "fits",
        Change::Rewritten => "control flow changed",
        Change::OtherSuffix => "other source path",
        Change::Absent => "not in this build",
    }
}

fn fit(args: &Args, profile: &Profile, path: &Path) -> Result<Vec<FunctionFit>> {
    let (storage, probes) = (Storage::default(), profile.kind.probe_based);
    let in_binary = || path.display().to_string();
    let binary = Binary::open(&storage, path).with_context(in_binary)?;
    let program = Program::new(&binary, Correlation { probes: true, symbols: probes })
        .with_context(in_binary)?;
    let keys = |probes| if probes { "pseudo-probes" } else { "source lines" };
    ensure!(
        program.uses_probes() == probes,
        "nothing fits: {} is keyed by {}, but {} by {}; build with the flags from `runahead flags --use`",
        args.profile.display(),
        keys(probes),
        path.display(),
        keys(!probes)
    );
    program.fit(profile).with_context(in_binary)
}

/// Each function in the binary that it fits best.
fn best_fits(args: &Args, profile: &Profile) -> Result<Vec<FunctionFit>> {
    let merit = |fit: &FunctionFit| (-lost(fit), fit.in_place, fit.change != Change::Absent);
    let mut best = fit(args, profile, &args.binaries[0])?;
    for path in &args.binaries[1..] {
        // The order depends on the profile alone.
        for (best, other) in best.iter_mut().zip(fit(args, profile, path)?) {
            if merit(&other) > merit(best) {
                *best = other;
            }
        }
    }
    Ok(best)
}

pub fn run(args: Args) -> Result<()> {
    let profile = Input::open(&args.profile)?.only_profile()?;
    let mut fits = best_fits(&args, &profile)?;
    ensure!(!fits.is_empty(), "{} holds no counts; record a new profile", args.profile.display());
    let total: f64 = fits.iter().map(|fit| fit.total).sum();
    let share = |part: &dyn Fn(&FunctionFit) -> f64| fits.iter().map(part).sum::<f64>() / total;
    let (in_place, moved) = (share(&|fit| fit.in_place), share(&|fit| fit.moved));
    let other_path = share(&|fit| if fit.change == Change::OtherSuffix { fit.total } else { 0.0 });
    let fitting = in_place + moved;

    let mut out = io::stdout().lock();
    if args.json {
        let function = |fit: &FunctionFit| {
            json!({
                "name": profile.names.lossy(fit.name),
                "share": fit.total / total,
                "in_place": fit.in_place / fit.total,
                "moved": fit.moved / fit.total,
                "state": describe(fit),
            })
        };
        let functions: Vec<_> = fits.iter().map(function).collect();
        writeln!(
            out,
            "{:#}",
            json!({ "fits": fitting, "in_place": in_place, "moved": moved, "functions": functions })
        )?;
    } else {
        let [fitting, in_place, moved] = [fitting, in_place, moved].map(|share| share * 100.0);
        writeln!(
            out,
            "{fitting:.1}% of the profile fits: {in_place:.1}% in place, {moved:.1}% on lines that have moved"
        )?;
        fits.retain(|fit| fit.in_place < fit.total);
        fits.sort_by(|a, b| lost(b).total_cmp(&lost(a)));
        for (index, fit) in fits.iter().take(args.top).enumerate() {
            if index == 0 {
                writeln!(out, "\n  Share    Fits  State                 Function")?;
            }
            let (share, fitting) =
                (fit.total / total * 100.0, (1.0 - lost(fit) / fit.total) * 100.0);
            let name = runahead_report::demangle(profile.names.text(fit.name));
            writeln!(
                out,
                "{share:6.2}% {fitting:6.1}%  {:<20}  {}",
                describe(fit),
                Printable(&name)
            )?;
        }
    }
    let advice = match other_path > (1.0 - fitting) / 2.0 {
        true => {
            "static functions have other names, because their sources' paths are spelled differently \
             or only one build has -funique-internal-linkage-names; build as the profiling build did"
        }
        false => {
            "check that the build has the flags from `runahead flags` and that each library in the \
             profile has its --binary, or record a new profile"
        }
    };
    // Rounding must not fail `--min 100`.
    ensure!(
        fitting * 100.0 + 1e-6 >= f64::from(args.min),
        "less than {}% of the profile fits; {advice}",
        args.min
    );
    Ok(())
}
