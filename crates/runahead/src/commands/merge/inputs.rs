//! The files to merge, their weights, and what happens when one is bad.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::files;
use crate::input::Input;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailureMode {
    /// Fail if any input is bad
    Any,
    /// Skip bad inputs, and fail only if all are
    #[value(alias = "warn")]
    All,
}

#[derive(Clone)]
struct Weighted {
    path: PathBuf,
    weight: u64,
}

fn weighted(text: &str) -> Result<Weighted> {
    let (weight, path) = text.split_once(',').context("expected WEIGHT,FILE")?;
    let weight = weight.trim().parse().ok().filter(|&weight| weight > 0);
    let weight = weight.context("the weight must be a positive integer")?;
    Ok(Weighted { path: path.trim_start().into(), weight })
}

#[derive(clap::Args)]
#[group(id = "inputs")]
pub struct Flags {
    /// The files to add up; `-` is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A file whose counts are multiplied
    #[arg(long, value_name = "WEIGHT,FILE", value_parser = weighted)]
    weighted_input: Vec<Weighted>,
    /// A file that lists inputs, as FILE or WEIGHT,FILE on each line
    #[arg(short = 'f', long, value_name = "FILE")]
    input_files: Vec<PathBuf>,
    /// When to give up
    #[arg(long, value_name = "MODE", default_value = "any")]
    failure_mode: FailureMode,
}

impl Flags {
    fn list(&self) -> Result<Vec<Weighted>> {
        let plain = |path: PathBuf| Weighted { path, weight: 1 };
        let mut inputs: Vec<_> = self.files.iter().cloned().map(plain).collect();
        inputs.extend(self.weighted_input.iter().cloned());
        for list in &self.input_files {
            for (number, line) in files::read_list(list)? {
                let input =
                    if line.contains(',') { weighted(&line) } else { Ok(plain(line.into())) };
                inputs.push(input.with_context(|| format!("{}: line {number}", list.display()))?);
            }
        }
        ensure!(!inputs.is_empty(), "there is nothing to merge; name at least one file");
        Ok(inputs)
    }
}

const ALL_BAD: &str = "none of the inputs could be read";

/// The inputs, of which one is open at a time.
pub struct Inputs {
    first: (Input, u64),
    rest: std::vec::IntoIter<Weighted>,
    /// Whether a bad input is left out. It must then add nothing to the result.
    pub skip_bad: bool,
}

/// Turns an error into a warning if bad inputs are to be skipped.
fn tolerate<T>(result: Result<T>, skip_bad: bool) -> Result<Option<T>> {
    match result {
        Err(error) if skip_bad => {
            eprintln!("runahead: warning: skipped {error:#}");
            Ok(None)
        }
        result => result.map(Some),
    }
}

impl Inputs {
    pub fn open(flags: &Flags) -> Result<Self> {
        let (mut rest, skip_bad) =
            (flags.list()?.into_iter(), flags.failure_mode == FailureMode::All);
        while let Some(Weighted { path, weight }) = rest.next() {
            if let Some(input) = tolerate(Input::open(&path), skip_bad)? {
                return Ok(Self { first: (input, weight), rest, skip_bad });
            }
        }
        bail!(ALL_BAD)
    }

    /// The input that decides the kind of the result.
    pub fn first(&self) -> &Input {
        &self.first.0
    }

    /// Calls `add` with each input and its weight.
    pub fn for_each(self, mut add: impl FnMut(&Input, u64) -> Result<()>) -> Result<()> {
        let rest = self.rest.map(|next| Ok((Input::open(&next.path)?, next.weight)));
        let mut any_added = false;
        for next in [Ok(self.first)].into_iter().chain(rest) {
            let added = next.and_then(|(input, weight)| add(&input, weight));
            any_added |= tolerate(added, self.skip_bad)?.is_some();
        }
        ensure!(any_added, ALL_BAD);
        Ok(())
    }
}
