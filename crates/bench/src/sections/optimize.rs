//! What the one command gains, run as a new user would run it, beside instrumented PGO.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::bolt::{count_exactly, lay_out};
use crate::Bench;
use crate::commands::output;
use crate::corpus::{Input, Program, workload};
use crate::race::race;
use crate::table::Table;

pub fn run(bench: &Bench, tune: bool) -> Result<()> {
    let columns = [
        if tune { "runahead --tune" } else { "runahead" },
        "Instrumented PGO",
        "With ThinLTO and BOLT",
    ];
    for (is_rust, language) in [(false, "C and C++"), (true, "Rust")] {
        let title =
            format!("{language}: speed-up on `ref` after training on `train` (95% intervals)");
        let programs = bench.programs.iter().filter(|program| program.is_rust == is_rust);
        race(&title, &columns, bench.rounds(8), programs, |program, _| {
            let mut builds = vec![optimize(bench, program, tune)?.join("optimized")];
            if bench.peers {
                builds.push(program.instrumented_pgo(&[])?);
            }
            if bench.peers && tune {
                builds.push(strongest_peer(program)?);
            }
            Ok(builds)
        })?;
    }
    let mut recipes =
        Table::new("What runahead reported", ["Program", "Profile applied", "Recipe"]);
    for program in &bench.programs {
        let report = fs::read(results_folder(program, tune).join("result.json"))?;
        let report: serde_json::Value = serde_json::from_slice(&report)?;
        let applied = report["applied_share"].as_f64().context("no applied_share")?;
        let recipe = report["recipe"].as_str().context("no recipe")?;
        recipes.row([&program.name, &format!("{:.0}%", applied * 100.0), recipe]);
    }
    recipes.print();
    Ok(())
}

fn results_folder(program: &Program, tune: bool) -> PathBuf {
    program.folder().join(if tune { "tuned" } else { "optimized" })
}

/// Returns the folder of results. runahead never sees `ref`, even to choose a recipe.
pub fn optimize(bench: &Bench, program: &Program, tune: bool) -> Result<PathBuf> {
    eprintln!("{}: optimizing", program.name);
    let results = results_folder(program, tune);
    let folder = tempfile::tempdir()?;
    let mut command = bench.runahead([
        if program.is_rust { "cargo" } else { "optimize" },
        "--side-by-side",
        "-o",
    ]);
    command.arg(&results).current_dir(folder.path());
    program.choose_compiler(&mut command);
    // Its own timing matters here only where it chooses by it.
    match tune {
        true => command.arg("--tune").arg(format!("--rounds={}", bench.rounds(10))),
        false => command.arg("--rounds=1"),
    };
    let train = program.arguments(Input::Train);
    if let Some(manifest) = &program.manifest {
        command
            .args(["--locked", "--target-dir=target", "--manifest-path"])
            .arg(manifest)
            .arg("--")
            .args(train);
    } else {
        let script = workload().get_program().to_string_lossy().into_owned();
        let build = shlex::try_join([&script, "build", &program.name, "app"])?;
        let run = format!("./app {}", shlex::try_join(train.iter().map(String::as_str))?);
        command.args(["--build", &build, "--binary", "app", "--run", &run]);
    }
    output(&mut command)?;
    Ok(results)
}

/// Instrumented PGO and ThinLTO, then BOLT with exact counts from its own instrumentation.
fn strongest_peer(program: &Program) -> Result<PathBuf> {
    let linked = program.instrumented_pgo(match program.is_rust {
        true => &["-Clink-arg=-Wl,--emit-relocs"],
        false => &["-flto=thin", "-fuse-ld=lld", "-Wl,--emit-relocs"],
    })?;
    program.cached("instrumented-bolt", (), |binary| {
        let counts = binary.with_file_name("counts");
        count_exactly(program, &linked, &counts)?;
        Ok(fs::rename(lay_out(&linked, &counts)?, binary)?)
    })
}
