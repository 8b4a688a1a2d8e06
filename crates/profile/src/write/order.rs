//! The order in which files list a function's contents, which goes by the text of names.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::{Inlinee, Line, Names, Samples, Target};

fn sorted(list: &[Target], order: impl Fn(&Target, &Target) -> Ordering) -> Cow<'_, [Target]> {
    let mut list = Cow::Borrowed(list);
    if !list.is_sorted_by(|a, b| order(a, b).is_le()) {
        list.to_mut().sort_unstable_by(order);
    }
    list
}

/// Each line with its call targets, the most called first.
pub fn lines<'a>(
    samples: &'a Samples,
    names: &'a Names,
) -> impl Iterator<Item = (Line, Cow<'a, [Target]>)> {
    let mut rest = samples.targets();
    samples.lines().iter().map(move |&line| {
        let here = rest.iter().take_while(|target| target.location == line.location).count();
        let targets;
        (targets, rest) = rest.split_at(here);
        let order = |a: &Target, b: &Target| {
            b.count.cmp(&a.count).then_with(|| names.compare(a.name, b.name))
        };
        (line, sorted(targets, order))
    })
}

/// The vtables of one location, by name.
pub fn vtables<'a>(vtables: &'a [Target], names: &Names) -> Cow<'a, [Target]> {
    sorted(vtables, |a, b| names.compare(a.name, b.name))
}

/// The inlinees, by location and then by name.
pub fn inlinees<'a>(samples: &'a Samples, names: &Names) -> Vec<&'a Inlinee> {
    let mut list: Vec<_> = samples.inlinees().iter().collect();
    list.sort_by(|a, b| a.location.cmp(&b.location).then_with(|| names.compare(a.name, b.name)));
    list
}
