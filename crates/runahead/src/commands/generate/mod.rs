//! `runahead gen`.

mod binaries;
mod input;
mod output;
mod refused;
mod tuning;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use runahead_generate::{Counts, Error, Generated, Options, Program, Warning, bolt_profile};
use runahead_profile::WriteOptions;

use crate::files;
use binaries::{Opened, shown};
use input::Input;
use output::{Product, Remarks};

#[derive(clap::Args)]
#[command(mut_args = switch, args = refused::flags(), args_override_self = true)]
pub struct Args {
    #[command(flatten)]
    binaries: binaries::Args,
    /// Where to write; `-` is standard output, and a folder gets a file for each binary
    /// [default: the binary's name + `.prof`, `.afdo`, `.fdata` or `.counts`]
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
    /// For GCC 12 to 15
    Afdo2,
    /// For GCC 16
    Afdo3,
    /// For `llvm-bolt -data`
    Bolt,
}

impl Format {
    fn is_gcc(self) -> bool {
        matches!(self, Self::Afdo2 | Self::Afdo3)
    }

    fn is_llvm(self) -> bool {
        !self.is_gcc() && self != Self::Bolt
    }
}

/// Lets a `BOOL` flag be given bare, or with `=0`, `=1`, `=false` or `=true`.
fn switch(flag: clap::Arg) -> clap::Arg {
    if flag.get_value_names().is_none_or(|names| names != ["BOOL"]) {
        return flag;
    }
    let flag = flag.num_args(0..=1).require_equals(true).default_missing_value("true");
    flag.value_parser(BoolishValueParser::new()).hide_possible_values(true)
}

pub fn run(mut args: Args) -> Result<()> {
    args.input.list_folders()?;
    ensure!(
        !args.use_md5 || args.format == Format::Extbinary,
        "--use-md5 needs --format extbinary"
    );
    let inputs: Vec<_> = args.input.paths().chain(args.binaries.paths()).collect();
    if let Some(output) = &args.output {
        files::refuse_to_replace(output, inputs.iter().copied())?;
    }
    let read = args.input.read(&args.binaries, args.format, args.remarks())?;
    // Only LLVM's formats have llvm-profgen to agree with.
    let options = args.tuning.options(read.is_recordings || args.format.is_gcc());
    let is_several = read.binaries.len() > 1;
    let (mut made, mut left_out) = (Vec::new(), Vec::new());
    for (binary, input) in read.binaries {
        let counts = match &input {
            Ok(Input::Counts(counts)) if is_several => Some(counts.clone()),
            _ => None,
        };
        match input.and_then(|input| args.make(binary, input, &options)) {
            Ok(one) => made.push((binary, one, counts)),
            Err(error) if args.binaries.binary.is_empty() => left_out.push((binary, error)),
            Err(error) => return Err(error).with_context(|| shown(binary.path())),
        }
    }
    for (binary, error) in left_out {
        match error {
            Error::NotRun(_) | Error::NoRanges | Error::OutsideCode => {}
            Error::NoDebugInfo | Error::Stripped if !made.is_empty() => {
                eprintln!("runahead: left out {}, which is stripped", shown(binary.path()))
            }
            error => files::warn(binary.path(), [format_args!("left out, as {error}")]),
        }
    }
    if let (true, Some(elsewhere)) = (made.is_empty(), read.elsewhere) {
        bail!(
            "none of the files that ran can be profiled; name a copy with debug info with --binary:{elsewhere}"
        );
    }

    // Hot and cold are judged over the whole profile, so all binaries need one scale.
    let divisor = made.iter().map(|(_, one, _)| one.divisor).max().unwrap_or(1);
    let mut products = Vec::new();
    for (binary, mut one, counts) in made {
        if let Some(mut counts) = counts.filter(|_| one.divisor < divisor) {
            counts.divide(divisor);
            one = args
                .make(binary, Input::Counts(counts), &options)
                .with_context(|| shown(binary.path()))?;
        }
        args.tell(binary, &one, &options);
        products.push((binary, one.product));
    }
    output::write(products, args.output.as_deref(), args.extension(), inputs)
}

struct Made {
    product: Product,
    density: Option<f64>,
    divisor: u64,
    warnings: Vec<Warning>,
}

impl Made {
    fn bytes((bytes, warnings): (Vec<u8>, Vec<Warning>)) -> Self {
        Self { product: Product::Bytes(bytes), density: None, divisor: 1, warnings }
    }
}

impl Args {
    /// What ends the name of an output that was given none.
    fn extension(&self) -> &'static str {
        match self.format {
            _ if self.skip_symbolization => "counts",
            Format::Bolt => "fdata",
            Format::Afdo2 | Format::Afdo3 => "afdo",
            Format::Extbinary | Format::Text | Format::Binary => "prof",
        }
    }

    fn remarks(&self) -> Remarks {
        Remarks::beside(self.output.as_deref())
    }

    fn make(&self, binary: Opened, input: Input, options: &Options) -> Result<Made, Error> {
        let program = || Program::new(binary, self.input.correlation(self.format));
        let for_gcc = |version, counts: Counts| {
            program()?.for_gcc(version, &counts)?.profile(counts, options)
        };
        let Generated { profile, density, divisor, warnings } = match (input, self.format) {
            (Input::Profile(profile), _) => program()?.refine(profile, options)?,
            (Input::Counts(mut counts), _) if self.skip_symbolization => {
                program()?.shorten_contexts(&mut counts, options)?;
                let mut text = Vec::new();
                counts
                    .write_unsymbolized(binary, self.input.origin(), &mut text)
                    .map_err(runahead_binary::Error::from)?;
                return Ok(Made::bytes((text, Vec::new())));
            }
            (Input::Counts(counts), Format::Bolt) => {
                return bolt_profile(binary, &counts).map(Made::bytes);
            }
            (Input::Counts(counts), Format::Afdo2) => for_gcc(2, counts)?,
            (Input::Counts(counts), Format::Afdo3) => for_gcc(3, counts)?,
            (Input::Counts(counts), _) => program()?.profile(counts, options)?,
        };
        let format = match self.format {
            Format::Text => runahead_profile::Format::Text,
            Format::Binary => runahead_profile::Format::Binary,
            Format::Afdo2 => runahead_profile::Format::Afdo2,
            Format::Afdo3 => runahead_profile::Format::Afdo3,
            _ => runahead_profile::Format::ExtBinary,
        };
        let product =
            Product::Profile(profile, WriteOptions { md5: self.use_md5, ..format.into() });
        Ok(Made { product, density: Some(density), divisor, warnings })
    }

    fn tell(&self, binary: Opened, made: &Made, options: &Options) {
        files::warn(binary.path(), &made.warnings);
        if let Some(density) = made.density.filter(|_| self.show_density) {
            let percent = f64::from(options.density.share) / 1e4;
            self.remarks().print(format_args!(
                "Functions with density >= {density:.1} account for {percent:.2}% total sample counts."
            ));
        }
    }
}
