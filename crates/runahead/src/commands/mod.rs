//! One module per subcommand: its flags, and the calls into the libraries that do the work.

mod export;
mod generate;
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
    /// Print what a recording holds
    Show(show::Args),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Gen(args) => generate::run(*args)?,
            Self::Export(args) => export::run(args)?,
            Self::Probes(args) => probes::run(args)?,
            Self::Show(args) => show::run(args)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
