//! What `merge` does to the sum before writing it: trimming, layout and filters.

use anyhow::{Context as _, Result, ensure};
use regex_lite::Regex;
use runahead_profile::{ColdContexts, Context, Names, Profile, Summary, answers_to};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Layout {
    /// Contexts become inlinees of their callers
    Nest,
    /// One record for each function, without contexts or inlinees
    Flat,
}

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "reshape")]
pub struct Flags {
    /// Keep only the records that match this regular expression, or have this demangled name
    #[arg(long, value_name = "PATTERN")]
    function: Option<String>,
    /// Drop the records that match
    #[arg(long, value_name = "PATTERN")]
    no_function: Option<String>,
    /// Change how callers are represented
    #[arg(long, value_name = "LAYOUT")]
    convert_sample_profile_layout: Option<Layout>,
    /// When nesting, also add each context to its function's own record
    #[arg(long)]
    generate_merged_base_profiles: bool,
    /// Shorten cold contexts, and add up those that become equal
    #[arg(long)]
    sample_merge_cold_context: bool,
    /// The frames that a shortened context keeps [default: 1]
    #[arg(long, value_name = "K")]
    sample_frame_depth_for_cold_context: Option<usize>,
    /// Delete cold contexts
    #[arg(long)]
    sample_trim_cold_context: bool,
    /// Contexts are cold below this total [default: from the summary]
    #[arg(long, value_name = "COUNT")]
    profile_summary_cold_count: Option<u64>,
    /// The summary's cut-off for that total, in millionths [default: 999999]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=999_999))]
    profile_summary_cutoff_cold: Option<u32>,
}

impl Flags {
    pub fn apply(&self, profile: &mut Profile) -> Result<()> {
        let had_records = !profile.is_empty();
        let (merge, trim) = (self.sample_merge_cold_context, self.sample_trim_cold_context);
        if profile.kind.context_sensitive && (merge || trim) {
            let share = self.profile_summary_cutoff_cold.unwrap_or(Summary::COLD);
            let threshold = self
                .profile_summary_cold_count
                .unwrap_or_else(|| profile.summary().threshold(share));
            let merge_to = merge.then_some(self.sample_frame_depth_for_cold_context.unwrap_or(1));
            profile.trim_cold_contexts(ColdContexts {
                threshold,
                merge_to,
                trim,
                base_only: false,
            });
        }
        match self.convert_sample_profile_layout {
            Some(Layout::Flat) => profile.flatten(),
            Some(Layout::Nest) => profile.nest(self.generate_merged_base_profiles),
            None => {}
        }
        for (pattern, keep) in [(&self.function, true), (&self.no_function, false)] {
            if let Some(pattern) = pattern.as_deref().filter(|pattern| !pattern.is_empty()) {
                filter(profile, pattern, keep)?;
            }
        }
        ensure!(had_records, "the inputs hold no function records");
        ensure!(!profile.is_empty(), "no function is left to write; loosen the filters");
        Ok(())
    }
}

/// Keeps the records for which matching `pattern` is `keep`.
fn filter(profile: &mut Profile, pattern: &str, keep: bool) -> Result<()> {
    let regex = Regex::new(pattern);
    let exact = profile.names.find(pattern);
    let as_symbol = |names: &Names, context: &Context| {
        Some(context.name) == exact
            || regex.as_ref().is_ok_and(|regex| regex.is_match(&context.display(names)))
    };
    let as_source =
        |names: &Names, context: &Context| answers_to(names.text(context.name), pattern);
    let finds = |test: &dyn Fn(&Names, &Context) -> bool| {
        profile.functions().any(|(context, _)| test(&profile.names, context))
    };
    if finds(&as_symbol) {
        profile.retain(|names, context, _| as_symbol(names, context) == keep);
    } else if finds(&as_source) {
        profile.retain(|names, context, _| as_source(names, context) == keep);
    } else {
        regex.with_context(|| {
            format!("`{pattern}` is no function's name and no regular expression")
        })?;
        ensure!(!keep, "no function matches `{pattern}`; `show --hot-func-list` lists some names");
    }
    Ok(())
}
