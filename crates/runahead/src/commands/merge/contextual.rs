//! `merge` of contextual profiles.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use runahead_contextual::Profile;

use super::inputs::Inputs;
use crate::files;

pub fn run(inputs: Inputs, output: &Path) -> Result<()> {
    files::refuse_terminal(output)?;
    let mut sum = Profile::default();
    inputs.for_each(|input, weight| {
        sum.merge(&input.contextual()?, weight).with_context(|| input.path.display().to_string())
    })?;
    ensure!(!sum.is_empty(), "the profiles hold no counts; check that a root ran");
    files::write(output, |out| out.write_all(&sum.to_bytes()))
}
