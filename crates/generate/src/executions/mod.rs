//! How often each line of source ran, given that the compiler has copied and unrolled its code.
//!
//! llvm-profgen takes the most frequent of a line's instructions. That undercounts every line that
//! has copies, and overcounts an unrolled loop that exits early. Here, copies are added up.

mod graph;
mod inlinees;

use std::cmp::Reverse;

use rayon::prelude::*;
use runahead_binary::{Function, Span};
use runahead_profile::{Location, Profile, Samples};

use crate::sampled::Sampled;
use crate::source::Place;
use crate::{Error, Program};
use graph::{Graph, Paths};
pub(crate) use inlinees::mark_hot_inlinees;
use inlinees::{LinelessOffsets, rescue_from_merged_calls};

/// More copies of a line than this are not told apart, which would take quadratic time.
const MAX_COPIES: usize = 256;

/// Instructions of one line in one machine block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    scope: u32,
    location: Location,
    /// How many iterations of the source the unrolled or vectorized loop around it stands for.
    factor: u64,
    count: Reverse<u64>,
    block: usize,
}

/// Replaces the counts of a line profile's lines. `runs` has the count of each instruction.
pub(crate) fn recount(
    program: &Program,
    runs: &[(Span, u64)],
    sampled: &Sampled,
    profile: &mut Profile,
) -> Result<(), Error> {
    let mut functions = Vec::new();
    for part in &sampled.parts {
        functions.extend(program.debug_info.function_at(part.span.start)?.map(|found| found.0));
    }
    functions.sort_by_key(|function| function.spans[0].start);
    functions.dedup_by_key(|function| function.spans[0].start);
    for (_, samples) in profile.functions_mut() {
        samples.walk_mut(&mut Samples::clear_counts);
    }
    let counted =
        functions.par_iter().map(|function| count_lines(program, function, runs, sampled));
    for lines in counted.collect::<Vec<_>>() {
        // A call that was copied before it was inlined has several scopes, which add up here.
        for lines in lines?.chunk_by(|a, b| a.0.position.scope == b.0.position.scope) {
            let samples = record_of(program, profile, lines[0].0);
            lines.iter().for_each(|&(_, location, count)| samples.add_count(location, count));
        }
    }
    let mut lineless = LinelessOffsets::default();
    for function in functions {
        for scope in program.debug_info.source_map(function)?.scopes() {
            // Without a declaration line, line 0 is the function's only one.
            let name = profile.names.find(scope.name).filter(|_| scope.declaration_line > 0);
            lineless
                .extend(name.map(|name| (name, scope.declaration_line.wrapping_neg() & 0xffff)));
        }
    }
    rescue_from_merged_calls(profile, &lineless);
    Ok(())
}

fn record_of<'p>(program: &Program, profile: &'p mut Profile, place: Place) -> &'p mut Samples {
    let step = |place: Place| {
        (
            place.caller().map(|call| program.location(&call)),
            profile.names.intern(place.scope().name),
        )
    };
    let mut path: Vec<_> = place.outwards().map(step).collect();
    let (_, outermost) = path.pop().expect("a place is on its own path");
    let inwards = path.into_iter().rev();
    inwards.fold(profile.function_mut(outermost), |samples, (site, name)| {
        samples.inlinee_mut(site.unwrap_or_default(), name)
    })
}

/// Each line that ran, with a place in its scope. Sorted by scope.
fn count_lines<'a>(
    program: &Program<'a>,
    function: &'a Function<'a>,
    runs: &[(Span, u64)],
    sampled: &Sampled,
) -> Result<Vec<(Place<'a>, Location, u64)>, Error> {
    let mut instructions: Vec<_> =
        function.spans.iter().flat_map(|span| program.code().within(*span)).collect();
    instructions.sort_by_key(|instruction| instruction.address);
    if instructions.is_empty() {
        return Ok(Vec::new());
    }
    let graph = Graph::new(program.code(), &instructions, &sampled.branches);
    let mut map = program.debug_info.source_map(function)?;
    let mut places = vec![None; map.scopes().len()];
    let (mut counts, mut pieces) = (vec![0; graph.len()], Vec::new());
    let mut runs = &runs[runs.partition_point(|run| run.0.end <= instructions[0].address)..];
    for instruction in &instructions {
        while runs.first().is_some_and(|run| run.0.end <= instruction.address) {
            runs = &runs[1..];
        }
        let count =
            runs.first().filter(|run| run.0.contains(instruction.address)).map_or(0, |run| run.1);
        let place = Place { scopes: map.scopes(), position: map.position(instruction.address) };
        let (scope, block) = (place.position.scope, graph.block_of(instruction.address));
        places[scope as usize] = Some(place);
        counts[block] = count.max(counts[block]);
        let (location, factor) = (program.location(&place), program.source_count(&place, 1));
        pieces.push(Piece { scope, location, factor, count: Reverse(count), block });
    }
    pieces.dedup();
    pieces.iter_mut().for_each(|piece| piece.count = Reverse(counts[piece.block]));
    pieces.sort_unstable();
    pieces.dedup();

    let paths = graph.paths(&counts);
    let line = |pieces: &[Piece]| {
        // A loop's unrolled body and its remainder share its iterations between them.
        let forms = pieces.chunk_by(|a, b| a.factor == b.factor);
        let count = forms.map(|pieces| executions(pieces, &paths)).fold(0, u64::saturating_add);
        Some((places[pieces[0].scope as usize]?, pieces[0].location, count))
    };
    Ok(pieces
        .chunk_by(|a, b| (a.scope, a.location) == (b.scope, b.location))
        .filter_map(line)
        .collect())
}

/// `pieces` have one factor, and the most frequent comes first.
fn executions(pieces: &[Piece], paths: &Paths) -> u64 {
    let factor = pieces[0].factor;
    let sum =
        |pieces: &[Piece]| pieces.iter().map(|piece| piece.count.0).fold(0, u64::saturating_add);
    if factor > 1 {
        // Where the loop can exit early, each unrolled copy has a block and a count of its own.
        let copies = &pieces[..pieces.len().min(factor as usize)];
        return sum(copies).saturating_mul(factor) / copies.len() as u64;
    }
    // Pieces on one path may be parts of one execution. Pieces on different paths are copies.
    let mut copies: Vec<Piece> = Vec::new();
    for piece in pieces.iter().take(MAX_COPIES) {
        if copies.iter().all(|copy| paths.are_alternatives(copy.block, piece.block)) {
            copies.push(*piece);
        }
    }
    sum(&copies)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A loop of 100 rounds around a diamond.
    fn count(blocks: &[usize], factor: u64) -> u64 {
        let graph = Graph::from_successors(&[&[1], &[2, 3], &[4], &[4], &[1, 5], &[]]);
        let counts = [1, 100, 70, 30, 100, 1];
        let piece = |&block: &usize| Piece {
            scope: 0,
            location: Location::default(),
            factor,
            count: Reverse(counts[block]),
            block,
        };
        let mut pieces: Vec<_> = blocks.iter().map(piece).collect();
        pieces.sort();
        executions(&pieces, &graph.paths(&counts))
    }

    #[test]
    fn copies_add_up_and_parts_of_one_execution_do_not() {
        assert_eq!(count(&[2, 3], 1), 100);
        assert_eq!(count(&[1, 2, 4], 1), 100);
        assert_eq!(count(&[0, 5], 1), 1);
    }

    #[test]
    fn an_unrolled_loop_counts_only_the_copies_that_ran() {
        assert_eq!(count(&[1], 4), 400);
        assert_eq!(count(&[1, 2], 2), 170);
    }
}
