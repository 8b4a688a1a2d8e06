//! One module per subcommand: its flags, and the calls into the libraries that do the work.

mod export;
mod generate;
mod merge;
mod overlap;
mod probes;
mod show;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn recordings into the profile that a compiler reads
    Gen(Box<generate::Args>),
    /// Write a recording in another tool's format
    Export(export::Args),
    /// Print a binary's pseudo-probes
    Probes(probes::Args),
    /// Print what a recording or a profile holds
    Show(show::Args),
    /// Add up recordings or profiles, or convert a profile
    Merge(Box<merge::Args>),
    /// Measure how alike two recordings or profiles are
    Overlap(overlap::Args),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Gen(args) => generate::run(*args)?,
            Self::Export(args) => export::run(args)?,
            Self::Probes(args) => probes::run(args)?,
            Self::Show(args) => show::run(args)?,
            Self::Merge(args) => merge::run(*args)?,
            Self::Overlap(args) => overlap::run(args)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
