//! One module per subcommand: its flags, and the calls into the libraries that do the work.

mod check;
mod ctx;
mod doctor;
mod export;
mod flags;
mod generate;
mod manual;
mod merge;
mod optimize;
mod overlap;
mod probes;
pub mod record;
mod report;
mod show;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build, record, rebuild with the profile, and measure the gain
    Optimize(Box<optimize::Args>),
    /// The same for a Cargo package; also known as `cargo runahead`
    Cargo(Box<optimize::cargo::Args>),
    /// Print the compiler flags for the profiling or the optimized build
    Flags(flags::Args),
    /// Say how much of a profile still fits a build
    Check(check::Args),
    /// Say what this machine allows, and how to fix what it lacks
    Doctor,
    /// Sample a command or a running process into a recording
    Record(record::Args),
    /// Turn recordings into the profile that a compiler reads
    Gen(Box<generate::Args>),
    /// Show where a program goes, in the terminal or as a web page
    Report(report::Args),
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
    /// Print a completion script for a shell
    Completions(manual::CompletionsArgs),
    /// Write the man pages
    Man(manual::ManArgs),
    /// Collect and convert exact profiles by calling context
    #[command(subcommand)]
    Ctx(ctx::Command),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Optimize(args) => return optimize::run(*args),
            Self::Cargo(args) => return optimize::cargo::run(*args),
            Self::Flags(args) => flags::run(args)?,
            Self::Check(args) => check::run(args)?,
            Self::Doctor => return doctor::run(),
            Self::Record(args) => return record::run(args),
            Self::Gen(args) => {
                crate::allocator::use_small_pages();
                #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
                crate::allocator::release_memory_at_once();
                generate::run(*args)?;
            }
            Self::Report(args) => report::run(args)?,
            Self::Export(args) => export::run(args)?,
            Self::Probes(args) => probes::run(args)?,
            Self::Show(args) => show::run(args)?,
            Self::Merge(args) => merge::run(*args)?,
            Self::Overlap(args) => overlap::run(args)?,
            Self::Completions(args) => manual::print_completions(args)?,
            Self::Man(args) => manual::write_man_pages(args)?,
            Self::Ctx(command) => ctx::run(command)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
