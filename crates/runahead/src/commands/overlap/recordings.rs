//! `overlap` of recordings.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::files;
use crate::input::Input;

pub fn run(base: &Input, test: &Input, output: &Path) -> Result<()> {
    let traced = |input: &Input| {
        let recording = input.recording()?;
        ensure!(
            !recording.ranges.is_empty(),
            "{} has no branch records; compare the profiles that `runahead gen` makes",
            input.path.display()
        );
        Ok(recording)
    };
    let overlap = traced(base)?.overlap(&traced(test)?);
    let (base, test) = (base.path.display(), test.path.display());
    let overlap = overlap.with_context(|| {
        format!("{base} and {test} have no code in common; record the same build twice")
    })?;
    files::write(output, |out| {
        writeln!(out, "Recording overlap of {base} and {test}")?;
        writeln!(out, "  Ranges:         {:7.3}%", overlap.ranges * 100.0)?;
        writeln!(out, "  Taken branches: {:7.3}%", overlap.branches * 100.0)
    })
}
