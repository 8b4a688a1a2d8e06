//! Profiles with calling contexts: a record for each chain of callers, which the pre-inliner then
//! keeps as an inlinee or merges into its function's own record.

mod call_order;
mod lines;
mod pre_inliner;
mod probes;
mod sizes;
mod tail_calls;
mod tree;

use runahead_profile::{ColdContexts, Kind, Profile};

use crate::counts::{Contexts, Counts};
use crate::paths::Shortener;
use crate::program::Part;
use crate::sampled::Sampled;
use crate::{Error, Options, Program};
use sizes::Sizes;
use tree::Tree;

impl Program<'_> {
    /// Puts contexts in the form that an unsymbolized profile has: the shortened addresses of calls
    /// for probes, and the shortened names of callers for lines.
    pub fn shorten_contexts(&self, counts: &mut Counts, options: &Options) -> Result<(), Error> {
        let limits = &options.contexts;
        match (&counts.contexts, self.uses_probes()) {
            (Contexts::Calls(_), true) => {
                let depth = limits.max_depth.into_iter().chain(limits.max_call_depth).min();
                counts.shorten_calls(Shortener::new(limits.max_recursion_width, depth));
            }
            (Contexts::Calls(_), false) => lines::name_contexts(self, counts, limits)?,
            (Contexts::Named(_), true) => return Err(Error::NamedContexts),
            _ => {}
        }
        Ok(())
    }
}

/// `counts` have been through [`Program::shorten_contexts`].
pub(crate) fn profile<'a>(
    program: &Program<'a>,
    counts: &Counts,
    sampled: &Sampled<'a>,
    options: &Options,
) -> Result<Profile, Error> {
    let callers = counts.callers();
    let parts = sampled.touched(program, callers.clone())?;
    let tree = match (&counts.contexts, program.probes) {
        (Contexts::Calls(calls), Some(index)) => {
            let input = probes::Input { counts, calls, callers: &callers, sampled, parts: &parts };
            probes::tree(program, index, &input, &options.contexts)?
        }
        (Contexts::Named(named), None) => lines::tree(program, counts, named, sampled, options)?,
        _ => unreachable!("the contexts were shortened for this binary"),
    };
    let kind = Kind { probe_based: program.uses_probes(), ..Kind::default() };
    decide(program, tree, kind, &parts, options)
}

/// Decides the inlining of a context-sensitive profile that was read from a file.
pub(crate) fn refine(
    program: &Program,
    profile: Profile,
    options: &Options,
) -> Result<Profile, Error> {
    let kind = profile.kind;
    let tree = Tree::from_profile(profile);
    let mut parts = program.all_parts()?;
    let in_contexts = tree.functions();
    parts.retain(|part| tree.names.find(part.name).is_some_and(|name| in_contexts.contains(&name)));
    if parts.is_empty() {
        return Err(Error::OtherProgram);
    }
    decide(program, tree, kind, &parts, options)
}

/// `parts` belong to the functions whose sizes the pre-inliner needs.
fn decide<'a>(
    program: &Program<'a>,
    mut tree: Tree,
    kind: Kind,
    parts: &[Part<'a>],
    options: &Options,
) -> Result<Profile, Error> {
    let choices = &options.contexts;
    let summary = tree.summary();
    if let Some(policy) = &choices.pre_inliner {
        let sizes = match policy.sizes_from_binary {
            true => Some(Sizes::measure(program, parts, policy, &mut tree.names)?),
            false => None,
        };
        pre_inliner::run(&mut tree, sizes.as_ref(), policy, &summary, &options.thresholds);
    }

    let mut profile = tree.into_profile();
    let pre_inlined = kind.pre_inlined || choices.pre_inliner.is_some();
    profile.kind = Kind { context_sensitive: true, pre_inlined, ..kind };
    let merge = choices.merge_cold.unwrap_or(choices.pre_inliner.is_none());
    profile.trim_cold_contexts(ColdContexts {
        threshold: options.thresholds.hot(&summary),
        merge_to: merge.then_some(choices.cold_depth),
        trim: options.trim_cold,
        // The pre-inliner's choices stand, however cold.
        base_only: choices.pre_inliner.is_some(),
    });
    if choices.nest {
        profile.nest(choices.duplicate_into_base);
    }
    Ok(profile)
}
