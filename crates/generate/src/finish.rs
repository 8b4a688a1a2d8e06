//! The last steps, which every kind of profile takes.

use runahead_profile::{Attributes, Name, Names, Profile, Samples};

use crate::{DensityCheck, Error, Generated, Options, Program, Warning};

/// Every file has its own function of such a name, so one profile would mislead them all.
const AMBIGUOUS_PREFIXES: [&[u8]; 2] = [b"__cxx_global_var_init", b"__tls_init"];

/// `weight` is what one observed execution adds to a count.
pub(crate) fn finish(
    program: &Program,
    mut profile: Profile,
    weight: f64,
    mut warnings: Vec<Warning>,
    options: &Options,
) -> Result<Generated, Error> {
    if profile.is_empty() && options.trim_cold {
        return Err(Error::AllTrimmed);
    }
    remove_ambiguous(&mut profile);
    if !profile.any(|samples| samples.total > 0) {
        return Err(Error::Undescribed(program.description()));
    }
    profile.kind.flow_sensitive |= program.is_flow_sensitive();
    if options.mark_all_pre_inlined {
        profile.kind.pre_inlined = true;
        for (_, samples) in profile.functions_mut() {
            samples.walk_mut(&mut |samples| samples.attributes |= Attributes::SHOULD_BE_INLINED);
        }
    }
    if options.symbol_list {
        let parts = program.all_parts()?;
        profile.symbols = parts.iter().map(|part| profile.names.intern(part.name)).collect();
    }
    let density = density(&profile, options.density) / weight;
    if density < options.density.threshold {
        warnings.push(Warning::Sparse { density, wanted: options.density.threshold });
    }
    Ok(Generated { profile, density, divisor: 1, warnings })
}

/// A line ran at least as often as it called.
pub(crate) fn raise_lines_to_targets(samples: &mut Samples) {
    let sites = samples.targets().chunk_by(|a, b| a.location == b.location);
    let sum = |site: &[runahead_profile::Target]| {
        (site[0].location, site.iter().map(|target| target.count).fold(0, u64::saturating_add))
    };
    for (location, calls) in sites.map(sum).collect::<Vec<_>>() {
        let count = samples.count_mut(location);
        *count = calls.max(*count);
    }
}

/// Makes each total the sum of its lines and inlinees.
pub(crate) fn sum_totals(samples: &mut Samples) {
    samples.walk_mut(&mut |samples| {
        let lines = samples.lines().iter().map(|line| line.count);
        let inlinees = samples.inlinees().iter().map(|inlinee| inlinee.samples.total);
        samples.total = lines.chain(inlinees).fold(0, u64::saturating_add);
    });
}

fn remove_ambiguous(profile: &mut Profile) {
    let is_ambiguous = |names: &Names, name: Name| {
        AMBIGUOUS_PREFIXES.iter().any(|prefix| names.text(name).starts_with(prefix))
    };
    if !profile.names.iter().any(|name| is_ambiguous(&profile.names, name)) {
        return;
    }
    profile.retain(|names, context, samples| {
        samples.walk_mut(&mut |samples| {
            samples.retain_inlinees(|inlinee| !is_ambiguous(names, inlinee.name));
        });
        !is_ambiguous(names, context.name)
    });
}

/// The mean count of a line in the least dense of the functions that hold most counts.
fn density(profile: &Profile, check: DensityCheck) -> f64 {
    let mut functions = Vec::new();
    for (_, samples) in profile.functions() {
        let (mut sum, mut lines) = (0.0, 0);
        samples.walk(&mut |samples| {
            sum += samples.lines().iter().map(|line| line.count as f64).sum::<f64>();
            lines += samples.lines().len();
        });
        functions.extend((lines > 0).then(|| (sum / lines as f64, sum)));
    }
    functions.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.total_cmp(&b.1)));
    let total: f64 = functions.iter().map(|function| function.1).sum();
    let mut missing = total * f64::from(check.share) / 1e6;
    let hot = functions.iter().take_while(|function| {
        missing -= function.1;
        missing + function.1 > 0.0
    });
    hot.last().map_or(0.0, |function| function.0)
}
