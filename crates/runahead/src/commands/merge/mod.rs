//! `runahead merge`.

mod contextual;
mod inputs;
mod recordings;
mod samples;

use std::path::PathBuf;

use anyhow::Result;

use crate::input::Kind;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: inputs::Flags,
    /// Where to write; `-` is standard output
    #[arg(short, long, default_value = "-", value_name = "FILE")]
    output: PathBuf,
    /// Write a recording for each build, as BUILD-ID.rec in the folder that -o names
    #[arg(long)]
    by_build_id: bool,
    /// How many threads to use [default: one for each core]
    #[arg(short = 'j', long, value_name = "N")]
    num_threads: Option<usize>,
    #[command(flatten, next_help_heading = "Sample profiles")]
    samples: samples::Flags,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(threads) = args.num_threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
    }
    let inputs = inputs::Inputs::open(&args.inputs, &args.output)?;
    inputs.first().refuse_sample_flags(&args.samples)?;
    match inputs.kind() {
        _ if args.by_build_id => recordings::run_by_build(inputs, &args.output),
        Kind::Recording => recordings::run(inputs, &args.output),
        Kind::Contextual => contextual::run(inputs, &args.output),
        Kind::Samples => samples::run(inputs, &args.samples, &args.output),
    }
}
