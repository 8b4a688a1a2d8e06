//! `overlap` of contextual profiles.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use runahead_contextual::Overlap;

use crate::files;
use crate::input::Input;

pub fn run(base: &Input, test: &Input, output: &Path) -> Result<()> {
    let overlap = Overlap::of(&base.contextual()?, &test.contextual()?);
    let (base, test) = (base.path.display(), test.path.display());
    let Overlap { by_context, by_function, common_contexts, contexts: [in_base, in_test] } =
        overlap
            .with_context(|| format!("cannot compare {base} with {test}"))?
            .with_context(|| format!("{base} or {test} holds no counts; check that a root ran"))?;
    files::write(output, |out| {
        writeln!(out, "Contextual profile overlap of {base} and {test}")?;
        writeln!(out, "  By context:  {:7.3}%", by_context * 100.0)?;
        writeln!(out, "  By function: {:7.3}%", by_function * 100.0)?;
        writeln!(out, "  Contexts:    {common_contexts} in common, of {in_base} and {in_test}")
    })
}
