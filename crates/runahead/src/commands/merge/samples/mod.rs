//! `merge` of sample profiles: add them up, reshape the sum, and write it.

mod output;
mod reshape;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use runahead_files::Printable;
use runahead_profile::{Conflict, Merged, Merger, ReadOptions};

use super::inputs::Inputs;
use crate::files;
use crate::input::{Kind, ReadFlags};

/// The conflicts that are described one by one.
const CONFLICTS_SHOWN: usize = 10;

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "samples")]
pub struct Flags {
    #[command(flatten)]
    read: ReadFlags,
    /// A file that renames functions, as OLD NEW on each line
    #[arg(short, long, value_name = "FILE")]
    remapping_file: Option<PathBuf>,
    /// A file of names to add to the symbol list, one on each line
    #[arg(long, value_name = "FILE")]
    prof_sym_list: Option<PathBuf>,
    /// Leave out the inputs' symbol lists
    #[arg(long)]
    drop_profile_symbol_list: bool,
    #[command(flatten)]
    reshape: reshape::Flags,
    #[command(flatten)]
    output: output::Flags,
}

pub fn run(inputs: Inputs, flags: &Flags, output: &Path) -> Result<()> {
    flags.output.check(output)?;
    let options =
        ReadOptions { skip_symbols: flags.drop_profile_symbol_list, ..flags.read.options()? };
    let mut merger = Merger::default();
    if let Some(path) = &flags.remapping_file {
        read_renames(path, &mut merger)?;
    }
    let skip_bad = inputs.skip_bad;
    inputs.for_each(|input, weight| match skip_bad {
        true => input
            .profile(&options)
            .and_then(|p| input.parse(Kind::Samples, |_| merger.add(p, weight))),
        false => input.parse(Kind::Samples, |data| merger.add_file(data, &options, weight)),
    })?;
    let Merged { profile, saturated, conflicts } = merger.finish();
    if saturated {
        eprintln!("runahead: warning: some counts overflowed, and stay at 2^64 - 1");
    }
    warn_of(&conflicts);

    // Freeing a large profile would take a good part of the run.
    let profile = &mut *ManuallyDrop::new(profile);
    if let Some(path) = &flags.prof_sym_list {
        let symbols = files::read_list(path)?;
        profile.symbols.extend(symbols.iter().map(|(_, name)| profile.names.intern(name)));
    }
    flags.reshape.apply(profile)?;
    flags.output.write(profile, output)
}

fn read_renames(path: &Path, merger: &mut Merger) -> Result<()> {
    for (number, line) in files::read_list(path)? {
        let [old, new] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("{}: line {number}: expected two names, OLD NEW", path.display());
        };
        merger.rename(old, new);
    }
    Ok(())
}

fn warn_of(conflicts: &[Conflict]) {
    for Conflict { function, kept, dropped } in conflicts.iter().take(CONFLICTS_SHOWN) {
        eprintln!(
            "runahead: warning: {} differs between builds: kept {} samples with checksum {}, \
             and dropped {} with checksum {}",
            Printable(function),
            kept.1,
            kept.0,
            dropped.1,
            dropped.0
        );
    }
    if let more @ 1.. = conflicts.len().saturating_sub(CONFLICTS_SHOWN) {
        eprintln!("runahead: warning: {more} smaller versions were dropped in the same way");
    }
}
