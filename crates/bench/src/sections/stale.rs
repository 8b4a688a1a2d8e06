//! What a profile kept from a program's previous release still gains, and what `check` says of it.

use std::path::Path;

use anyhow::{Context, Result};

use crate::Bench;
use crate::commands::output;
use crate::corpus::{Program, workload};
use crate::race::race;

pub fn run(bench: &Bench) -> Result<()> {
    let title = "Speed-up on `ref` with the flags from `runahead flags` (95% intervals)";
    let columns = ["Previous release's profile", "Fresh profile"];
    let programs = bench.programs.iter().filter(|program| program.has_previous);
    race(title, &columns, bench.rounds(8), programs, |program, folder| {
        let profiling = flags(bench, None)?;
        let current = program.cached_build("flags", &words(&profiling))?;
        let previous = program.cached("previous", &profiling, |binary| {
            let mut build = workload();
            build.args(["build", "--previous", &program.name]).arg(binary);
            output(build.env("CFLAGS", format!("-O2 {}", shlex::try_join(words(&profiling))?)))
                .map(drop)
        })?;
        let builds = [("old", &previous), ("fresh", &current)].map(|(name, recorded)| {
            let optimized = folder.join(name);
            let profile = optimized.with_extension("prof");
            bench.profile(program, recorded, &profile)?;
            report_fit(bench, program, &profile, &current)?;
            program.build(&words(&flags(bench, Some(&profile))?), &optimized).map(|()| optimized)
        });
        builds.into_iter().collect()
    })
}

fn flags(bench: &Bench, profile: Option<&Path>) -> Result<Vec<String>> {
    let mut command = bench.runahead(["flags"]);
    command.args(profile.into_iter().flat_map(|profile| [Path::new("--use"), profile]));
    shlex::split(&output(&mut command)?).context("bad quoting")
}

fn words(flags: &[String]) -> Vec<&str> {
    flags.iter().map(String::as_str).collect()
}

fn report_fit(bench: &Bench, program: &Program, profile: &Path, binary: &Path) -> Result<()> {
    let fit = output(
        bench.runahead(["check", "--min=0", "--top=0", "--binary"]).args([binary, profile]),
    )?;
    print!("{}, {}: {fit}", program.name, profile.file_name().unwrap_or_default().display());
    Ok(())
}
