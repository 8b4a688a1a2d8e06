//! `runahead overlap`.

mod contextual;
mod recordings;
mod samples;

use std::path::PathBuf;

use anyhow::Result;

use crate::files;
use crate::input::{Input, Kind};

#[derive(clap::Args)]
pub struct Args {
    /// The file to compare with
    base: PathBuf,
    /// The file to compare
    test: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, long, default_value = "-", value_name = "FILE")]
    output: PathBuf,
    #[command(flatten, next_help_heading = "Sample profiles")]
    samples: samples::Flags,
}

pub fn run(args: Args) -> Result<()> {
    files::refuse_to_replace(&args.output, [&args.base, &args.test])?;
    let (base, test) = (Input::open(&args.base)?, Input::open(&args.test)?);
    base.refuse_sample_flags(&args.samples)?;
    match base.kind {
        Kind::Recording => recordings::run(&base, &test, &args.output),
        Kind::Contextual => contextual::run(&base, &test, &args.output),
        Kind::Samples => samples::run(&base, &test, &args.samples, &args.output),
    }
}
