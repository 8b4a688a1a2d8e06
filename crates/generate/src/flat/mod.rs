//! Profiles without calling contexts: a record for each function, with its inlinees inside.

mod lines;
mod probes;

use runahead_profile::Profile;

use crate::counts::coverage;
use crate::executions::{mark_hot_inlinees, recount};
use crate::finish::{raise_lines_to_targets, sum_totals};
use crate::probe_frames::ProbeNames;
use crate::sampled::{Sampled, whole_functions};
use crate::{Error, Options, Program};

pub(crate) fn profile<'a>(
    program: &Program<'a>,
    sampled: &Sampled<'a>,
    options: &Options,
) -> Result<Profile, Error> {
    // The compiler reads 0 as cold, and no count as unknown.
    let zeroed = match options.zero_all_functions {
        true => program.all_parts()?.iter().map(|part| part.span).collect(),
        false => whole_functions(program, &sampled.parts)?,
    };
    let ranges = sampled.ranges.iter().map(|&(range, count)| (range.span(), count));
    let runs = coverage(ranges.chain(zeroed.into_iter().map(|span| (span, 0))));

    let mut profile = match program.probes {
        Some(index) => {
            let names = ProbeNames::new(program, index, &sampled.touched(program, Vec::new())?);
            probes::profile(program, index, names, &runs, sampled)
        }
        None => lines::profile(program, &runs, sampled)?,
    };
    let corrects = options.corrections && !program.uses_probes() && !program.is_flow_sensitive();
    if corrects {
        recount(program, &runs, sampled, &mut profile)?;
    }
    for (_, samples) in profile.functions_mut() {
        raise_lines_to_targets(samples);
        if options.sum_totals {
            sum_totals(samples);
        }
    }
    if let Some(gcc) = program.gcc {
        gcc.adapt(&mut profile);
    }
    profile.kind.probe_based = program.uses_probes();
    trim(&mut profile, options);
    if corrects {
        let hot = options.thresholds.hot(&profile.summary());
        mark_hot_inlinees(&mut profile, hot);
    }
    Ok(profile)
}

/// Removes cold functions, if that is asked for.
pub(crate) fn trim(profile: &mut Profile, options: &Options) {
    if options.trim_cold {
        let cold = options.thresholds.cold(&profile.summary());
        profile.retain(|_, _, samples| samples.total >= cold);
    }
}
