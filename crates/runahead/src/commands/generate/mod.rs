//! `runahead gen`.

mod input;
mod refused;
mod tuning;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use runahead_binary::{Binary, Storage};
use runahead_generate::Generated;
use runahead_profile::WriteOptions;

use crate::files;
use input::Input;

#[derive(clap::Args)]
#[command(mut_args = switch, args = refused::flags(), args_override_self = true)]
pub struct Args {
    /// The program or library that was recorded
    #[arg(long, value_name = "FILE")]
    binary: PathBuf,
    /// Its debug info, if that is in a file of its own
    #[arg(long, value_name = "FILE")]
    debug_binary: Option<PathBuf>,
    /// Where to write; `-` is standard output [default: the binary's name + `.prof`]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the profile
    #[arg(long, default_value = "extbinary")]
    format: Format,
    /// Store hashes in place of names (extbinary only)
    #[arg(long)]
    use_md5: bool,
    /// Write the counts by address, as an unsymbolized profile, in place of a profile
    #[arg(long)]
    skip_symbolization: bool,
    /// Print how often the lines of hot functions were seen
    #[arg(long)]
    show_density: bool,
    #[command(flatten)]
    input: input::Args,
    #[command(flatten)]
    tuning: tuning::Args,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// LLVM's extensible binary, for clang and rustc
    Extbinary,
    /// LLVM's text
    Text,
    /// LLVM's raw binary, which holds no probes or contexts
    Binary,
}

/// Lets a `BOOL` flag be given bare, or with `=0`, `=1`, `=false` or `=true`.
fn switch(flag: clap::Arg) -> clap::Arg {
    if flag.get_value_names().is_none_or(|names| names != ["BOOL"]) {
        return flag;
    }
    let flag = flag.num_args(0..=1).require_equals(true).default_missing_value("true");
    flag.value_parser(BoolishValueParser::new()).hide_possible_values(true)
}

pub fn run(args: Args) -> Result<()> {
    let format = match args.format {
        Format::Extbinary => runahead_profile::Format::ExtBinary,
        Format::Text => runahead_profile::Format::Text,
        Format::Binary => runahead_profile::Format::Binary,
    };
    ensure!(
        !args.use_md5 || args.format == Format::Extbinary,
        "--use-md5 needs --format extbinary"
    );
    let output = args.output.clone().unwrap_or_else(|| {
        PathBuf::from(args.binary.file_name().unwrap_or_default()).with_added_extension("prof")
    });
    files::refuse_to_replace(
        &output,
        args.input.paths().chain([&args.binary]).chain(&args.debug_binary),
    )?;

    let in_binary = || args.binary.display().to_string();
    let storage = Storage::default();
    let binary = Binary::open_with_debug_file(&storage, &args.binary, args.debug_binary.as_deref())
        .with_context(in_binary)?;
    let (program, input) = args.input.read(&binary)?;
    let options = args.tuning.options(args.input.is_recordings());
    let generated = match input {
        Input::Counts(mut counts) if args.skip_symbolization => {
            program.shorten_contexts(&mut counts, &options).with_context(in_binary)?;
            let origin = args.input.origin();
            return files::write(&output, |out| counts.write_unsymbolized(&binary, origin, out));
        }
        Input::Counts(counts) => program.profile(counts, &options),
        Input::Profile(profile) => program.refine(profile, &options),
    };
    let Generated { profile, density, warnings } = generated.with_context(in_binary)?;
    let layout = WriteOptions { md5: args.use_md5, ..format.into() };
    files::write(&output, |out| Ok(profile.write(out, layout)?))?;
    for warning in warnings {
        eprintln!("runahead: warning: {}: {warning}", in_binary());
    }
    if args.show_density {
        let percent = f64::from(options.density.share) / 1e4;
        let line = format!(
            "Functions with density >= {density:.1} account for {percent:.2}% total sample counts."
        );
        if output.as_os_str() == "-" { eprintln!("{line}") } else { println!("{line}") }
    }
    if args.output.is_none() {
        eprintln!("runahead: wrote {}", output.display());
    }
    Ok(())
}
