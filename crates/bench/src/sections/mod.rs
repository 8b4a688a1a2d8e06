//! One module per table of docs/benchmarks.md.

mod accuracy;
mod cost;
mod optimize;
mod speedup;
mod stacks;
mod stale;

use anyhow::Result;

use crate::Bench;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Section {
    /// What record, gen and a rebuild gain, beside instrumented PGO
    Speedup,
    /// What `optimize` and `cargo runahead` gain, beside instrumented PGO
    Optimize,
    /// The same with --tune, beside instrumented PGO with ThinLTO and BOLT
    Tune,
    /// What a profile of a program's previous release still gains
    Stale,
    /// Recorded instruction counts against callgrind's exact ones
    Accuracy,
    /// What recording costs, and what it yields
    Cost,
    /// Complete and right call stacks, beside perf and framehop
    Stacks,
}

impl Section {
    pub fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Speedup => speedup::run(bench),
            Self::Optimize => optimize::run(bench, false),
            Self::Tune => optimize::run(bench, true),
            Self::Stale => stale::run(bench),
            Self::Accuracy => accuracy::run(bench),
            Self::Cost => cost::run(bench),
            Self::Stacks => stacks::run(bench),
        }
    }
}
