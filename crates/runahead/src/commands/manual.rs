//! `completions` and `man`: help for the shell, made from the definition of the command line.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::{Cli, files};

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that will read them
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// The folder for the pages, such as ~/.local/share/man/man1
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn print_completions(args: CompletionsArgs) -> Result<()> {
    // The generator panics if a write fails, as it does into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "runahead", &mut script);
    files::write(Path::new("-"), |out| out.write_all(&script))
}

pub fn write_man_pages(ManArgs { output }: ManArgs) -> Result<()> {
    fs::create_dir_all(&output)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &output))
        .with_context(|| format!("cannot write the pages into {}", output.display()))
}
