//! What `record`, `gen` and a rebuild with the profile gain, beside instrumented PGO.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::Bench;
use crate::corpus::Program;
use crate::race::race;

pub fn run(bench: &Bench) -> Result<()> {
    let columns = ["runahead", "Instrumented PGO"];
    let title =
        "Speed-up over the ordinary build, trained on `train` and timed on `ref` (95% intervals)";
    race(title, &columns, bench.rounds(8), &bench.programs, |program, folder| {
        let mut builds = vec![optimize(bench, program, folder)?];
        if bench.peers {
            builds.push(program.instrumented_pgo(&[])?);
        }
        Ok(builds)
    })
}

fn optimize(bench: &Bench, program: &Program, folder: &Path) -> Result<PathBuf> {
    let [profile, optimized] = ["train.prof", &program.name].map(|name| folder.join(name));
    let binary = program.profiling()?;
    eprintln!("{}: recording, then building with the profile", program.name);
    bench.profile(program, &binary, &profile)?;
    program.build_with_profile(&profile, &optimized)?;
    Ok(optimized)
}
