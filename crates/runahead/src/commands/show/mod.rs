//! `runahead show`.

mod contextual;
mod recording;
mod samples;

use std::path::PathBuf;

use anyhow::{Result, ensure};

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
    #[command(flatten, next_help_heading = "Contextual profiles")]
    contextual: contextual::Flags,
}

pub fn run(args: Args) -> Result<()> {
    files::refuse_to_replace(&args.output, [&args.file])?;
    let input = Input::open(&args.file)?;
    input.refuse_sample_flags(&args.samples)?;
    ensure!(
        input.kind == Kind::Contextual || args.contextual == contextual::Flags::default(),
        "--binary and --max-depth are for contextual profiles, and {} is not one",
        args.file.display()
    );
    let json = args.json || args.show_format == Some(ShowFormat::Json);
    match input.kind {
        Kind::Recording => {
            let recording = input.recording()?;
            let print = if json { recording::print_json } else { recording::print_text };
            files::write(&args.output, |out| print(&recording, out))
        }
        Kind::Contextual => contextual::run(&input, &args.contextual, json, &args.output),
        Kind::Samples => samples::run(&input, &args.samples, json, &args.output),
    }
}
