//! `runahead ctx`: clang's contextual instrumentation.

mod convert;
mod roots;
mod runtime;

use anyhow::{Context, Result};
use runahead_contextual::Version;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the runtime that an instrumented program links
    Runtime(runtime::Args),
    /// Suggest root functions from a recording
    Roots(roots::Args),
    /// Print a contextual profile as YAML
    #[command(name = "toYAML", alias = "to-yaml")]
    ToYaml(convert::Args),
    /// Turn YAML into the file that the compiler reads
    #[command(name = "fromYAML", alias = "from-yaml")]
    FromYaml(convert::Args),
    /// Add up each function's counters over all its contexts
    Flatten {
        #[command(flatten)]
        files: convert::Args,
        /// Write YAML
        #[arg(long)]
        yaml: bool,
    },
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Runtime(args) => runtime::run(&args),
        Command::Roots(args) => roots::run(&args),
        Command::ToYaml(files) => files.write(files.read()?, true),
        Command::FromYaml(files) => files.write(files.read()?, false),
        Command::Flatten { files, yaml } => files.write(files.read_flattened()?, yaml),
    }
}

/// The value of `--llvm`: a release such as `22` or `22.1.8`.
fn release(text: &str) -> Result<Version> {
    let major = text.split('.').next().and_then(|major| major.parse().ok());
    major.and_then(Version::of_llvm).context(
        "the known releases are 19 to 22; `clang --version` or `rustc -vV` tells which you have",
    )
}
