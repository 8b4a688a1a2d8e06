//! A table of speed-ups: several builds of each program, timed on `ref` against the baseline.

use std::iter;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use runahead_timing::{geometric_mean, on_one_core, speedup};

use crate::commands::{CONFIDENCE, Runs, output, time};
use crate::corpus::{Input, Program};
use crate::table::Table;

/// Prints the table. `build` gets a folder, and makes a build of a program for each of `columns`,
/// or for the first few. Programs are built on all cores, and none is timed until all are built.
pub fn race<'a>(
    title: &str,
    columns: &[&str],
    rounds: usize,
    programs: impl IntoIterator<Item = &'a Program>,
    build: impl Fn(&Program, &Path) -> Result<Vec<PathBuf>> + Sync,
) -> Result<()> {
    let programs: Vec<_> = programs.into_iter().collect();
    let built = programs.par_iter().with_max_len(1).map(|&program| {
        let folder = tempfile::tempdir()?;
        let binaries = [vec![program.baseline()?], build(program, folder.path())?].concat();
        compare_output(program, &binaries)?;
        Ok((program, binaries, folder))
    });
    let built = built.collect::<Result<Vec<_>>>()?;
    let timed = (built.par_iter().with_max_len(1))
        .map(|(program, binaries, _)| cpu_seconds(program, binaries, rounds));
    let seconds = timed.collect::<Result<Vec<_>>>()?;
    let Some(first) = seconds.first() else { return Ok(()) };

    let columns = &columns[..first.len() - 1];
    let mut table = Table::new(title, iter::once(&"Program").chain(columns));
    for (program, builds) in iter::zip(&programs, &seconds) {
        let cells = builds[1..].iter().map(|build| speedup(&builds[0], build, CONFIDENCE));
        table.row(iter::once(program.name.clone()).chain(cells.map(|cell| cell.to_string())));
    }
    if seconds.len() > 1 {
        let mean = |build: usize| {
            let pairs = seconds.iter().map(|builds| (&*builds[0], &*builds[build]));
            geometric_mean(&pairs.collect::<Vec<_>>(), CONFIDENCE).to_string()
        };
        table.row(iter::once("Geometric mean".into()).chain((1..=columns.len()).map(mean)));
    }
    table.print();
    Ok(())
}

fn compare_output(program: &Program, binaries: &[PathBuf]) -> Result<()> {
    let printed = |binary| output(&mut program.command(binary, Input::Ref));
    let expected = printed(&binaries[0])?;
    for binary in &binaries[1..] {
        ensure!(printed(binary)? == expected, "{} prints another result", binary.display());
    }
    Ok(())
}

/// By binary, then by round.
fn cpu_seconds(program: &Program, binaries: &[PathBuf], rounds: usize) -> Result<Vec<Vec<f64>>> {
    eprintln!("{}: timing {rounds} rounds", program.name);
    let mut seconds = vec![Vec::new(); binaries.len()];
    for _ in 0..rounds {
        // Where a file lies in memory can move its speed, so no copy serves twice.
        let folder = tempfile::tempdir()?;
        let mut commands = Vec::new();
        for (index, binary) in binaries.iter().enumerate() {
            let copy = folder.path().join(index.to_string());
            // Were it open for writing here, another thread's child could inherit it and keep it busy.
            output(Command::new("cp").arg(binary).arg(&copy))?;
            commands.push(program.command(copy, Input::Ref));
        }
        let runs = time(&mut commands, 1, on_one_core)?;
        iter::zip(&mut seconds, runs.iter().map(Runs::cpu)).for_each(|(all, new)| all.extend(new));
    }
    Ok(seconds)
}
