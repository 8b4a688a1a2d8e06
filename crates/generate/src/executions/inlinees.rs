//! Keeps the counts of inlined functions within the compiler's reach.

use runahead_profile::{Attributes, Name, Profile, Samples};
use rustc_hash::FxHashSet;

/// A function, and the offset to which its line 0 wraps around.
pub(super) type LinelessOffsets = FxHashSet<(Name, u32)>;

/// Code that the compiler merged from several places has line 0, which the next build cannot look
/// up. Its counts are dropped, and a function inlined there becomes a record of its own, so that it
/// does not pass for cold.
pub(super) fn rescue_from_merged_calls(profile: &mut Profile, lineless: &LinelessOffsets) {
    let mut waiting: Vec<_> =
        profile.take_functions().map(|(context, samples)| (context.name, samples)).collect();
    waiting.reverse();
    while let Some((name, mut samples)) = waiting.pop() {
        let mut inside = vec![(name, &mut samples)];
        while let Some((name, samples)) = inside.pop() {
            let is_lineless = |offset| lineless.contains(&(name, offset));
            let stray = samples
                .lines()
                .iter()
                .map(|line| line.location)
                .filter(|at| is_lineless(at.offset));
            stray
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|location| samples.remove_line(location));
            for (_, callee, stranded) in
                samples.inlinees_mut().filter(|(at, ..)| is_lineless(at.offset))
            {
                if stranded.total > 0 {
                    let mut own = std::mem::take(stranded);
                    own.head = own.entry_estimate(false);
                    waiting.push((callee, own));
                }
            }
            samples.retain_inlinees(|inlinee| !is_lineless(inlinee.location.offset));
            inside.extend(samples.inlinees_mut().map(|(_, name, samples)| (name, samples)));
        }
        profile.function_mut(name).merge(samples);
    }
}

/// Marks the inlinees that LLVM would inline again in any case. A profile with such marks makes it
/// trust the counts more: it lays blocks out by ext-TSP, and solves irreducible loops exactly.
pub(crate) fn mark_hot_inlinees(profile: &mut Profile, hot: u64) {
    let mut is_marked = false;
    for (_, samples) in profile.functions_mut() {
        samples.walk_mut(&mut |samples: &mut Samples| {
            for (.., inlinee) in
                samples.inlinees_mut().filter(|(.., inlinee)| inlinee.total >= hot.max(1))
            {
                inlinee.attributes |= Attributes::SHOULD_BE_INLINED;
                is_marked = true;
            }
        });
    }
    profile.kind.pre_inlined |= is_marked;
}

#[cfg(test)]
mod tests {
    use runahead_profile::Format;

    use super::*;

    #[test]
    fn only_line_zero_is_taken_for_merged_code() {
        let text = "f:90:1\n 1: 5\n 65526: 9\n 65530: 4\n 2: h:10\n  1: 5\n 65526: g:70\n  1: 7\n";
        let mut profile = Profile::from_bytes(text.as_bytes()).unwrap();
        let lineless = [(profile.names.intern("f"), 65526)].into_iter().collect();
        rescue_from_merged_calls(&mut profile, &lineless);
        mark_hot_inlinees(&mut profile, 10);
        let expected =
            "f:90:1\n 1: 5\n 65530: 4\n 2: h:10\n  1: 5\n  !Attributes: 2\ng:70:7\n 1: 7\n";
        assert_eq!(String::from_utf8(profile.to_bytes(Format::Text).unwrap()).unwrap(), expected);
    }
}
