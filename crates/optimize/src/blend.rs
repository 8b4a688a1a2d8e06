//! Makes a line profile less sure of what one training run showed.

use std::collections::HashMap;

use runahead_profile::{Location, Name, Profile, Samples};

/// How much of a copy's shape comes from all copies of its function.
const SHARED: f64 = 0.2;

/// Moves each inlined copy's counts towards those of the whole function. A branch that only other
/// copies took is then rare here, rather than impossible, so LLVM does not move its code far away.
pub(crate) fn blend_copies(profile: &mut Profile) {
    let mut sizes = HashMap::<Name, f64>::new();
    let mut sums = HashMap::<(Name, Location), f64>::new();
    for_each_copy(profile, |name, copy| {
        *sizes.entry(name).or_default() += size(copy);
        for line in copy.lines() {
            *sums.entry((name, line.location)).or_default() += line.count as f64;
        }
    });
    for_each_copy(profile, |name, copy| {
        let part = size(copy) / sizes[&name].max(1.0);
        for line in copy.lines().to_vec() {
            let usual = part * sums[&(name, line.location)];
            let blended = (1.0 - SHARED) * line.count as f64 + SHARED * usual;
            *copy.count_mut(line.location) = blended.round() as u64;
        }
    });
}

/// The count of its busiest line.
fn size(copy: &Samples) -> f64 {
    copy.lines().iter().map(|line| line.count).max().unwrap_or(0) as f64
}

fn for_each_copy(profile: &mut Profile, mut visit: impl FnMut(Name, &mut Samples)) {
    let mut waiting: Vec<_> =
        profile.functions_mut().map(|(context, samples)| (context.name, samples)).collect();
    while let Some((name, copy)) = waiting.pop() {
        visit(name, copy);
        waiting.extend(copy.inlinees_mut().map(|(_, name, inlinee)| (name, inlinee)));
    }
}

#[cfg(test)]
mod tests {
    use runahead_profile::Format;

    use super::*;

    #[test]
    fn copies_share_their_branches_but_keep_their_sizes() {
        let text = |[a, b]: [u32; 2]| {
            format!(
                "f:9:1\n 1: 7\n 2: 0\n 3: g:3\n  1: 100\n  2: {a}\n 4: g:2\n  1: 300\n  2: {b}\n \
                 5: g:0\n  1: 0\n  2: 0\n"
            )
        };
        let mut profile = Profile::from_bytes(text([0, 200]).as_bytes()).unwrap();
        blend_copies(&mut profile);
        assert_eq!(profile.to_bytes(Format::Text).unwrap(), text([10, 190]).as_bytes());
    }
}
