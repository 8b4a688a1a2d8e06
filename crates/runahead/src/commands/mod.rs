//! One module per subcommand: its flags, and the calls into the libraries that do the work.

mod show;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print what a recording holds
    Show(show::Args),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Show(args) => show::run(args)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
