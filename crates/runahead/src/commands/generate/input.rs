//! Where `gen` takes its counts from.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use runahead_binary::Binary;
use runahead_generate::{Correlation, Counts, Origin, Program};
use runahead_profile::{Profile, ReadOptions};

use crate::files;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Input", group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// Recordings, which add up
    #[arg(group = "source", value_name = "RECORDING")]
    recordings: Vec<PathBuf>,
    /// Counts by address, from --skip-symbolization or `export --format ranges`
    #[arg(long, group = "source", alias = "up", value_name = "FILE")]
    unsymbolized_profile: Option<PathBuf>,
    /// A profile to take through the pre-inliner, trimming and nesting
    #[arg(long, group = "source", value_name = "FILE", conflicts_with = "skip_symbolization")]
    llvm_sample_profile: Option<PathBuf>,
    /// Tell counts apart by their callers [default: for recordings, if the binary has probes]
    #[arg(long, value_name = "BOOL")]
    contexts: Option<bool>,
    /// The same as --contexts=0
    #[arg(long, conflicts_with = "contexts")]
    ignore_stack_samples: bool,
    /// Unsymbolized addresses count from the code segment [default: 1; exported ranges need 0]
    #[arg(long, value_name = "BOOL")]
    use_offset: Option<bool>,
    /// They count from the first segment instead
    #[arg(long)]
    use_first_loadable_segment_as_base: bool,
    /// Key counts by line even if the binary has pseudo-probes
    #[arg(long)]
    use_dwarf_correlation: bool,
    /// With probes, take the functions that debug info lacks from the symbols [default: 1]
    #[arg(long, value_name = "BOOL")]
    load_function_from_symbol: Option<bool>,
}

pub enum Input {
    Counts(Counts),
    Profile(Profile),
}

impl Args {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.recordings.iter().chain(&self.unsymbolized_profile).chain(&self.llvm_sample_profile)
    }

    pub fn is_recordings(&self) -> bool {
        !self.recordings.is_empty()
    }

    pub fn origin(&self) -> Origin {
        match (self.use_offset, self.use_first_loadable_segment_as_base) {
            (Some(false), _) => Origin::Zero,
            (_, true) => Origin::FirstSegment,
            (_, false) => Origin::CodeSegment,
        }
    }

    pub fn read<'a>(&self, binary: &'a Binary<'a>) -> Result<(Program<'a>, Input)> {
        let in_binary = || binary.path().display().to_string();
        let correlation = Correlation {
            probes: !self.use_dwarf_correlation,
            symbols: self.load_function_from_symbol.unwrap_or(true),
        };
        // That it is the wrong binary is the first thing to tell, whatever else it lacks.
        let program = Program::new(binary, correlation);
        if let Some(path) = &self.llvm_sample_profile {
            let profile = crate::input::Input::open(path)?.profile(&ReadOptions::default())?;
            return Ok((program.with_context(in_binary)?, Input::Profile(profile)));
        }
        let contexts = self.contexts.or(self.ignore_stack_samples.then_some(false));
        let mut counts = if let Some(path) = &self.unsymbolized_profile {
            let text = fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            Counts::from_unsymbolized(&text, binary, self.origin())
                .with_context(|| path.display().to_string())?
        } else {
            let recording = files::read_recordings(&self.recordings)?;
            let contexts = contexts.unwrap_or(program.as_ref().is_ok_and(Program::uses_probes));
            Counts::from_recording(&recording, binary, contexts).with_context(in_binary)?
        };
        match contexts {
            Some(false) if counts.has_contexts() => counts.forget_contexts(),
            Some(true) => {
                ensure!(counts.has_contexts(), "the input has no call stacks; leave out --contexts")
            }
            _ => {}
        }
        Ok((program.with_context(in_binary)?, Input::Counts(counts)))
    }
}
