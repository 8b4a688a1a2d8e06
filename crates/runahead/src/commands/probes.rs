//! `runahead probes`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use runahead_binary::{Binary, DebugFiles, LinkedAddress, Span, Storage};
use runahead_files::Printable;

use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// A program or library built with -fpseudo-probe-for-profiling
    binary: PathBuf,
    /// Its symbols and probes, if they are in a file of their own
    #[arg(long, value_name = "FILE")]
    debug_binary: Option<PathBuf>,
    /// Print only the probes in this function's code, and no descriptors
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Where to write; `-` is standard output
    #[arg(short, long, default_value = "-", value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    files::refuse_to_replace(&args.output, [&args.binary].into_iter().chain(&args.debug_binary))?;
    let path = args.binary.display();
    let storage = Storage::default();
    let files = DebugFiles { file: args.debug_binary.clone(), ..DebugFiles::default() };
    let binary =
        Binary::open_with(&storage, &args.binary, files).with_context(|| path.to_string())?;
    let probes = binary.probes().with_context(|| path.to_string())?.with_context(|| {
        format!("{path}: it has no pseudo-probes; build it with -fpseudo-probe-for-profiling")
    })?;
    ensure!(!probes.is_empty(), "{path}: {}", runahead_generate::Error::NoSymbols);
    let spans: Vec<_> = match &args.function {
        Some(name) => {
            binary.symbols().related_to(name.as_bytes()).map(|found| found.span).collect()
        }
        None => vec![Span { start: LinkedAddress(0), end: LinkedAddress(u64::MAX) }],
    };
    ensure!(!spans.is_empty(), "{path}: it has no such function; give the name as `nm` prints it");

    files::write(&args.output, |out| {
        if args.function.is_none() {
            probes.print_descriptors(out)?;
        }
        let (mut last_address, mut last_symbol) = (None, None);
        for (tree, probe) in spans.iter().flat_map(|&span| probes.within(span)) {
            if last_address.replace(probe.address) != Some(probe.address) {
                if let Some(symbol) = binary.symbols().containing(probe.address)
                    && last_symbol.replace(symbol) != Some(symbol)
                {
                    writeln!(out, "\n<{}>:", Printable(&String::from_utf8_lossy(symbol.name)))?;
                }
                writeln!(out, "{:8x}:", probe.address.0)?;
            }
            probes.print_probe(tree, probe, out)?;
        }
        Ok(())
    })
}
