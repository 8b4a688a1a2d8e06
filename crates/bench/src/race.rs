//! A table of speed-ups: several builds of each program, timed on `ref` against the baseline.

use std::iter;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use runahead_timing::{geometric_mean, on_one_core, speedup};

use crate::commands::{CONFIDENCE, output, time};
use crate::corpus::{Input, Program};
use crate::table::Table;

pub struct Race {
    table: Table,
    rounds: usize,
    /// By program, then by build with the baseline first, then by round.
    seconds: Vec<Vec<Vec<f64>>>,
}

impl Race {
    pub fn new(title: &str, builds: &[&str], rounds: usize) -> Self {
        let table = Table::new(title, iter::once(&"Program").chain(builds));
        Self { table, rounds, seconds: Vec::new() }
    }

    /// Checks that the builds print what the baseline prints, and times them.
    pub fn run(&mut self, program: &Program, builds: &[PathBuf]) -> Result<()> {
        eprintln!("{}: timing {} rounds", program.name, self.rounds);
        let baseline = program.baseline()?;
        let binaries = iter::once(&baseline).chain(builds);
        let mut commands: Vec<_> = binaries.map(|path| program.command(path, Input::Ref)).collect();
        let expected = output(&mut commands[0])?;
        for command in &mut commands[1..] {
            ensure!(output(command)? == expected, "{command:?} prints another result");
        }
        let runs = time(&mut commands, self.rounds, on_one_core)?;
        let seconds: Vec<_> = runs.iter().map(|runs| runs.cpu()).collect();
        let cells = seconds[1..].iter().map(|build| speedup(&seconds[0], build, CONFIDENCE));
        self.table.row(iter::once(program.name.clone()).chain(cells.map(|cell| cell.to_string())));
        self.seconds.push(seconds);
        Ok(())
    }

    pub fn print(mut self) {
        if let [first, _, ..] = &self.seconds[..] {
            let mean = |build: usize| {
                let pairs = self.seconds.iter().map(|program| (&*program[0], &*program[build]));
                geometric_mean(&pairs.collect::<Vec<_>>(), CONFIDENCE).to_string()
            };
            self.table.row(iter::once("Geometric mean".into()).chain((1..first.len()).map(mean)));
        }
        if !self.seconds.is_empty() {
            self.table.print();
        }
    }
}
