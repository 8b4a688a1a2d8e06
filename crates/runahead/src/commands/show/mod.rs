//! `runahead show`.

mod recording;

use std::path::PathBuf;

use anyhow::Result;

use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// The file to describe
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Where to write; `-` is standard output
    #[arg(short, long, default_value = "-", value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let recording = files::read_recording(&args.file)?;
    let print = if args.json { recording::print_json } else { recording::print_text };
    files::write(&args.output, |out| print(&recording, out))
}
