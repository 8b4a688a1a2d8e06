//! `overlap` of sample profiles.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use runahead_files::Printable;
use runahead_profile::{Context, FunctionOverlap, Names, Overlap, ReadOptions, answers_to};

use crate::files;
use crate::input::{Input, ReadFlags};

#[derive(clap::Args, Default, PartialEq)]
pub struct Flags {
    /// List the functions whose name or context holds this text, or that have this demangled name
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// List the functions whose similarity is below this, in millionths
    #[arg(long, value_name = "N")]
    similarity_cutoff: Option<u64>,
    /// List the functions of the test profile that have a count of at least this
    #[arg(long, value_name = "COUNT")]
    value_cutoff: Option<u64>,
    #[command(flatten)]
    read: ReadFlags,
}

pub fn run(base: &Input, test: &Input, flags: &Flags, output: &Path) -> Result<()> {
    let options = ReadOptions { skip_symbols: true, ..flags.read.options()? };
    let load = |input: &Input| -> Result<_> {
        // Freeing a large profile would take a good part of the run.
        let profile = ManuallyDrop::new(input.profile(&options)?);
        Ok((input.summary(&profile)?.hot_threshold(), profile))
    };
    let loaded = rayon::join(|| load(base), || load(test));
    let ((base_hot, base_profile), (test_hot, test_profile)) = (loaded.0?, loaded.1?);
    let (base, test, names) = (base.path.display(), test.path.display(), &test_profile.names);
    let mut overlap = Overlap::of(&base_profile, &test_profile, [base_hot, test_hot])
        .with_context(|| format!("cannot compare {base} with {test}"))?;

    let named = match &flags.function {
        Some(query) => named(&overlap.details, names, query)?,
        None => vec![false; overlap.details.len()],
    };
    let least_similarity = flags.similarity_cutoff.unwrap_or(0) as f64 / 1e6;
    let mut named = named.into_iter();
    overlap.details.retain(|function| {
        named.next() == Some(true)
            // Rounding must not make equal functions differ.
            || function.matched && function.similarity + 1e-12 < least_similarity
            || flags.value_cutoff.is_some_and(|cutoff| function.max_count >= cutoff)
    });
    files::write(output, |out| {
        writeln!(
            out,
            "Profile overlap information for base_profile: {base} and test_profile: {test}"
        )?;
        overlap.print(out, names)
    })
}

/// Which of the functions in both profiles `query` names.
fn named(functions: &[FunctionOverlap], names: &Names, query: &str) -> Result<Vec<bool>> {
    let select = |test: &dyn Fn(&Context) -> bool| -> Vec<_> {
        functions.iter().map(|function| function.matched && test(function.context)).collect()
    };
    let exact = names.find(query);
    let mut named =
        select(&|context| Some(context.name) == exact || context.display(names).contains(query));
    if !named.contains(&true) {
        named = select(&|context| answers_to(names.text(context.name), query));
    }
    ensure!(
        named.contains(&true),
        "no function named `{}` is in both profiles; --value-cutoff=0 lists them all",
        Printable(query)
    );
    Ok(named)
}
