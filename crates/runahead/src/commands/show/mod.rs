//! `runahead show`.

mod recording;
mod samples;

use std::path::PathBuf;

use anyhow::Result;

use crate::files;
use crate::input::{Input, Kind};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ShowFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    /// The file to describe; `-` is standard input
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The same as --json, or the default
    #[arg(long, value_name = "FORMAT", conflicts_with = "json")]
    show_format: Option<ShowFormat>,
    /// Where to write; `-` is standard output
    #[arg(short, long, default_value = "-", value_name = "FILE")]
    output: PathBuf,
    #[command(flatten, next_help_heading = "Sample profiles")]
    samples: samples::Flags,
}

pub fn run(args: Args) -> Result<()> {
    files::refuse_to_replace(&args.output, [&args.file])?;
    let input = Input::open(&args.file)?;
    input.refuse_sample_flags(&args.samples)?;
    let json = args.json || args.show_format == Some(ShowFormat::Json);
    match input.kind {
        Kind::Recording => {
            let recording = input.recording()?;
            let print = if json { recording::print_json } else { recording::print_text };
            files::write(&args.output, |out| print(&recording, out))
        }
        Kind::Samples => samples::run(&input, &args.samples, json, &args.output),
    }
}
