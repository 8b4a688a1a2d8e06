//! The files to merge, their weights, and what happens when one is bad.

use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use crate::files;
use crate::input::{Input, Kind};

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
    /// The files to add up, or folders of them; `-` is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A file or folder whose counts are multiplied
    #[arg(long, value_name = "WEIGHT,FILE", value_parser = weighted)]
    weighted_input: Vec<Weighted>,
    /// A file that lists inputs, as FILE or WEIGHT,FILE on each line
    #[arg(short = 'f', long, value_name = "FILE")]
    input_files: Vec<PathBuf>,
    /// When to give up
    #[arg(long, value_name = "MODE", default_value = "any")]
    failure_mode: FailureMode,
    /// Name each bad input and go on without it, as --failure-mode=all does
    #[arg(long, conflicts_with = "failure_mode")]
    skip_damaged: bool,
}

impl Flags {
    fn list(&self, output: &Path) -> Result<Vec<Weighted>> {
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
        let mut files = Vec::new();
        for Weighted { path, weight } in inputs {
            refuse_output_in(&path, output)?;
            files.extend(
                files::files_under(&path)?.into_iter().map(|path| Weighted { path, weight }),
            );
        }
        ensure!(!files.is_empty(), "there is nothing to merge: the folders hold no files");
        Ok(files)
    }
}

/// The next merge of that folder would count everything twice.
fn refuse_output_in(folder: &Path, output: &Path) -> Result<()> {
    if folder.is_dir() && output != "-" {
        let resolved = path::absolute(output)?.ancestors().find_map(|at| at.canonicalize().ok());
        ensure!(
            !resolved.unwrap_or_default().starts_with(folder.canonicalize()?),
            "{} lies in the input folder {}, and would be merged again with it; give -o a place \
             outside",
            output.display(),
            folder.display()
        );
    }
    Ok(())
}

const SKIP_HINT: &str = "an input cannot be added, and --skip-damaged would leave it out";
const ALL_BAD: &str = "none of the inputs could be read";

/// The inputs, of which each thread has one open at a time.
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
    pub fn open(flags: &Flags, output: &Path) -> Result<Self> {
        let skip_bad = flags.skip_damaged || flags.failure_mode == FailureMode::All;
        let mut rest = flags.list(output)?.into_iter();
        while let Some(Weighted { path, weight }) = rest.next() {
            if let Some(input) = tolerate(Input::open(&path), skip_bad)? {
                return Ok(Self { first: (input, weight), rest, skip_bad });
            }
        }
        bail!(ALL_BAD)
    }

    /// The kind of the result. A damaged file looks like a text profile, so if the first does,
    /// the first few that are named as recordings get a say.
    pub fn kind(&self) -> Kind {
        let paths = self.rest.as_slice().iter().map(|input| &input.path);
        let named = paths.filter(|path| path.extension().is_some_and(|end| end == "rec"));
        let mut kinds = named.take(100).filter_map(|path| Some(Input::open(path).ok()?.kind));
        match self.first().kind {
            Kind::Samples => kinds.find(|&kind| kind != Kind::Samples).unwrap_or(Kind::Samples),
            kind => kind,
        }
    }

    /// The first input that could be opened.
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

    /// The same on all threads. The error is that of the first bad input.
    pub fn for_each_in_parallel(
        self,
        add: impl Fn(&Input, u64) -> Result<()> + Sync,
    ) -> Result<()> {
        let any_added = AtomicBool::new(false);
        let rest = self.rest.as_slice().par_iter();
        let rest = rest.map(|next| Ok((Input::open(&next.path)?, next.weight)));
        let failure = rayon::iter::once(Ok(self.first)).chain(rest).find_map_first(|next| {
            let added = next.and_then(|(input, weight)| add(&input, weight));
            any_added.fetch_or(added.is_ok(), Ordering::Relaxed);
            tolerate(added, self.skip_bad).context(SKIP_HINT).err()
        });
        failure.map_or(Ok(()), Err)?;
        ensure!(any_added.into_inner(), ALL_BAD);
        Ok(())
    }
}
