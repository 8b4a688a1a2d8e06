//! `show` of a sample profile.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use runahead_files::Printable;
use runahead_profile::{Profile, ReadOptions, Summary};

use crate::files;
use crate::input::{Input, Kind, ReadFlags};

#[derive(clap::Args, Default, PartialEq)]
pub struct Flags {
    /// Only this function: a symbol, a demangled name, a hash or a context
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// With --function, its inlined copies even if it has a record of its own
    #[arg(long, requires = "function")]
    inlined: bool,
    /// Every function, which is the default
    #[arg(long)]
    all_functions: bool,
    /// Print counts, which is the default
    #[arg(long)]
    counts: bool,
    /// Add the totals and the distribution of counts
    #[arg(long)]
    detailed_summary: bool,
    /// The summary's cut-offs, in millionths
    #[arg(long, value_name = "N,…", value_delimiter = ',', requires = "detailed_summary",
          value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    detailed_summary_cutoffs: Vec<u32>,
    /// Add a table of the hot functions
    #[arg(long)]
    hot_func_list: bool,
    /// Add a table of the N hottest functions
    #[arg(long, value_name = "N")]
    topn: Option<usize>,
    /// Add the symbol list
    #[arg(long)]
    show_prof_sym_list: bool,
    /// Print only the section table of an extensible binary
    #[arg(long)]
    show_sec_info_only: bool,
    #[command(flatten)]
    read: ReadFlags,
}

pub fn run(input: &Input, flags: &Flags, json: bool, output: &Path) -> Result<()> {
    let options = ReadOptions { skip_symbols: !flags.show_prof_sym_list, ..flags.read.options()? };
    if flags.show_sec_info_only {
        return show_sections(input, output);
    }
    let topn = flags.topn.filter(|&count| count > 0);
    let hot_list = flags.hot_func_list || topn.is_some();
    let statistics = hot_list || flags.detailed_summary;
    ensure!(
        !json || !(statistics || flags.show_prof_sym_list),
        "the summary, the hot functions and the symbol list are text; ask for them without --json"
    );
    let function = flags.function.as_deref().filter(|_| !flags.all_functions);
    let quickly_found = match function {
        Some(name) if !statistics && !flags.inlined => load_by_name(input, &options, name)?,
        _ => None,
    };
    // Freeing a large profile would take a good part of the run.
    let mut profile = ManuallyDrop::new(quickly_found.map_or_else(|| input.profile(&options), Ok)?);

    let mut appendix = Vec::new();
    if flags.show_prof_sym_list {
        profile.print_symbols(&mut appendix)?;
    }
    if statistics {
        let summary = input.summary(&profile)?;
        if flags.detailed_summary {
            at_cutoffs(&summary, &profile, &flags.detailed_summary_cutoffs).print(&mut appendix)?;
        }
        if hot_list {
            let limit = topn.unwrap_or(usize::MAX);
            profile.print_hot_functions(&mut appendix, summary.hot_threshold(), limit)?;
        }
    }
    if let Some(name) = function {
        profile.narrow_to(name, flags.inlined);
        ensure!(
            !profile.is_empty(),
            "{} has no samples of `{}`; --hot-func-list shows the names that it uses",
            input.path.display(),
            Printable(name)
        );
    }
    let print = if json { Profile::print_json } else { Profile::print_functions };
    files::write(output, |out| print(&profile, out).and_then(|()| out.write_all(&appendix)))
}

fn at_cutoffs(summary: &Summary, profile: &Profile, cutoffs: &[u32]) -> Summary {
    let mut shares = cutoffs.to_vec();
    shares.sort_unstable();
    if shares.is_empty() { summary.clone() } else { profile.summary_at(&shares) }
}

/// Decodes only the records of `name`, if the file has an offset table that lists it.
fn load_by_name(input: &Input, options: &ReadOptions, name: &str) -> Result<Option<Profile>> {
    if input.parse(Kind::Samples, runahead_profile::sections)?.is_none() {
        return Ok(None);
    }
    let options = ReadOptions { functions: Some(vec![name.into()]), ..options.clone() };
    let profile = input.profile(&options)?;
    let name = profile.names.find(name);
    let found = profile.functions().any(|(context, _)| Some(context.name) == name);
    Ok(found.then_some(profile))
}

fn show_sections(input: &Input, output: &Path) -> Result<()> {
    let sections = input.parse(Kind::Samples, runahead_profile::sections)?.with_context(|| {
        format!("{} has no sections; only an extensible binary does", input.path.display())
    })?;
    files::write(output, |out| {
        sections.iter().try_for_each(|section| writeln!(out, "{section}"))?;
        writeln!(out, "Header Size: {}", sections.first().map_or(0, |first| first.offset))?;
        writeln!(out, "Total Sections Size: {}", sections.iter().map(|s| s.size).sum::<usize>())?;
        writeln!(out, "File Size: {}", input.data.len())
    })
}
