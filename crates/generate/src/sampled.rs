//! What ran, whatever its callers.

use rayon::prelude::*;
use runahead_binary::{LinkedAddress, Span};
use rustc_hash::FxHashMap;

use crate::counts::{Branch, Counts, Range, without_contexts};
use crate::program::Part;
use crate::{Error, Program};

pub(crate) struct Sampled<'a> {
    /// Sorted and distinct.
    pub ranges: Vec<(Range, u64)>,
    /// Likewise.
    pub branches: Vec<(Branch, u64)>,
    /// The parts of functions in which a range starts, by address.
    pub parts: Vec<Part<'a>>,
    /// The share of the ranges' counts that lies in code, but in no known function.
    pub undescribed: f64,
    callees: FxHashMap<LinkedAddress, &'a [u8]>,
}

impl<'a> Sampled<'a> {
    pub fn new(program: &Program<'a>, counts: &Counts) -> Result<Self, Error> {
        let (ranges, branches) =
            rayon::join(|| without_contexts(&counts.ranges), || without_contexts(&counts.branches));
        program.debug_info.prepare(ranges.iter().map(|(range, _)| range.first));

        let mut parts: Vec<Part> = Vec::new();
        let (mut described, mut undescribed) = (0.0, 0.0);
        for &(Range { first, .. }, count) in &ranges {
            if !parts.last().is_some_and(|part| part.span.contains(first)) {
                let Some(part) = program.part_at(first)? else {
                    undescribed += program.code().bytes(first).map_or(0.0, |_| count as f64);
                    continue;
                };
                parts.push(part);
            }
            described += count as f64;
        }

        let mut targets: Vec<_> = branches.iter().map(|(branch, _)| branch.to).collect();
        targets.sort_unstable();
        targets.dedup();
        let callee = |target| Ok(program.callee(target)?.map(|name| (target, name)));
        let callees = targets.into_par_iter().map(callee).filter_map(Result::transpose);
        Ok(Self {
            callees: callees.collect::<Result<_, Error>>()?,
            ranges,
            branches,
            parts,
            undescribed: undescribed / (described + undescribed).max(1.0),
        })
    }

    /// The function that a branch to `target` calls.
    #[inline]
    pub fn callee(&self, target: LinkedAddress) -> Option<&'a [u8]> {
        self.callees.get(&target).copied()
    }

    /// Every part that a range starts in, a branch touches, or one of `callers` lies in.
    pub fn touched(
        &self,
        program: &Program<'a>,
        mut callers: Vec<LinkedAddress>,
    ) -> Result<Vec<Part<'a>>, Error> {
        callers.extend(self.branches.iter().flat_map(|(branch, _)| [branch.from, branch.to]));
        callers.extend(self.parts.iter().map(|part| part.span.start));
        callers.sort_unstable();
        let mut parts: Vec<Part> = Vec::new();
        for address in callers {
            if !parts.last().is_some_and(|part| part.span.contains(address)) {
                parts.extend(program.part_at(address)?);
            }
        }
        Ok(parts)
    }

    /// The branches that enter a function, each with its name.
    pub fn calls(&self) -> impl Iterator<Item = (Branch, &'a [u8], u64)> {
        self.branches.iter().filter_map(|&(call, count)| Some((call, self.callee(call.to)?, count)))
    }
}

/// All the code of the functions that `parts` belong to, sorted.
pub(crate) fn whole_functions<'a>(
    program: &Program<'a>,
    parts: &[Part<'a>],
) -> Result<Vec<Span>, Error> {
    let spans = parts.par_iter().map(|&part| program.spans_of(part));
    let mut spans = spans.collect::<Result<Vec<_>, _>>()?.concat();
    spans.sort_unstable();
    spans.dedup();
    Ok(spans)
}
