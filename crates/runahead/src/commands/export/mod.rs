//! `runahead export`, with a module for each format.

mod perf_script;
mod ranges;
mod stacks;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// Recordings or folders of them, which add up
    #[arg(required = true, value_name = "RECORDING")]
    recordings: Vec<PathBuf>,
    /// What to write
    #[arg(long)]
    format: Format,
    /// A program or library that has moved; may be repeated. For `ranges` and `perf-script`, the
    /// one to export [default: the file that ran most]
    #[arg(long, value_name = "FILE")]
    binary: Vec<PathBuf>,
    #[command(flatten)]
    store: crate::store::Flags,
    /// What `folded` counts [default: time]
    #[arg(long)]
    weight: Option<stacks::Weight>,
    /// Where to write; `-` is standard output
    #[arg(short, long, default_value = "-", value_name = "FILE")]
    output: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One binary's ranges and branches, for `llvm-profgen --unsymbolized-profile --use-offset=0`
    Ranges,
    /// One binary's call stacks and branches, for `llvm-profgen --perfscript`
    PerfScript,
    /// `outer;…;leaf COUNT` for each call stack of every file, for flame graphs
    Folded,
    /// Time and instructions by stack and line, for `pprof`
    Pprof,
    /// Time and instructions by stack, for the Firefox Profiler
    Firefox,
}

pub fn run(args: Args) -> Result<()> {
    ensure!(
        args.weight.is_none() || matches!(args.format, Format::Folded),
        "--weight applies only to --format folded"
    );
    files::refuse_to_replace(&args.output, args.recordings.iter().chain(&args.binary))?;
    let recording = files::read_recordings(&args.recordings)?;
    files::refuse_to_replace_recorded(&args.output, &recording)?;
    match args.format {
        Format::Ranges => ranges::write(&recording, &args),
        Format::PerfScript => perf_script::write(&recording, &args),
        Format::Folded => stacks::folded(&recording, &args),
        Format::Pprof => stacks::pprof(&recording, &args),
        Format::Firefox => stacks::firefox(&recording, &args),
    }
}
