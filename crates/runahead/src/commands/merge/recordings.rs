//! `merge` of recordings.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use runahead_recording::Recording;

use super::inputs::Inputs;
use crate::files;

pub fn run(inputs: Inputs, output: &Path) -> Result<()> {
    super::refuse_terminal(output)?;
    let mut sum = Recording::default();
    inputs.for_each(|input, weight| input.recording().map(|next| sum.merge(&next, weight)))?;
    files::write(output, |out| out.write_all(&sum.to_bytes()))
}
