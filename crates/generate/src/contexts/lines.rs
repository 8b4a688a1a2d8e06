//! Fills the tree from source lines.

use runahead_binary::LinkedAddress;
use runahead_profile::{Attributes, Frame, Location, Name, Names};
use rustc_hash::FxHashMap;

use super::tree::{ROOT, Tree};
use crate::counts::{Contexts, Counted, Counts, NamedContexts, Range, coverage};
use crate::finish::{raise_lines_to_targets, sum_totals};
use crate::paths::{PathId, Shortener};
use crate::sampled::Sampled;
use crate::source::{Locator, Place, ScopeNames};
use crate::{ContextOptions, Error, Options, Program};

/// An index into [`Stacks::all`], or `None` for code without debug info.
type StackId = Option<usize>;

/// The inline stacks of instructions, outermost first.
struct Stacks<'a> {
    program: Program<'a>,
    locator: Locator<'a>,
    names: Names,
    scope_names: ScopeNames,
    all: Vec<Box<[Frame]>>,
    by_address: FxHashMap<LinkedAddress, StackId>,
    pieces: FxHashMap<Range, Box<[(Range, StackId)]>>,
}

impl Stacks<'_> {
    fn at(&mut self, address: LinkedAddress) -> Result<StackId, Error> {
        if let Some(&known) = self.by_address.get(&address) {
            return Ok(known);
        }
        let stack = self.locator.place(address)?.map(|place| {
            let frames = place.outwards().map(|place| Frame {
                name: self.scope_names.get(&place, &mut self.names),
                location: self.program.location(&place),
            });
            let mut frames: Box<[_]> = frames.collect();
            frames.reverse();
            self.all.push(frames);
            self.all.len() - 1
        });
        self.by_address.insert(address, stack);
        Ok(stack)
    }

    /// Cuts `range` wherever the inlined calls around it change.
    fn cut(&mut self, range: Range) -> Result<(), Error> {
        if self.pieces.contains_key(&range) {
            return Ok(());
        }
        let mut pieces = Vec::<(Range, StackId)>::new();
        let mut previous = None;
        for instruction in self.program.code().within(range.span()) {
            let address = instruction.address;
            let place = self.locator.place(address)?;
            match (pieces.last_mut(), previous.zip(place)) {
                (Some(piece), Some((a, b))) if same_callers(a, b) => piece.0.last = address,
                _ => pieces.push((Range { first: address, last: address }, self.at(address)?)),
            }
            previous = place;
        }
        self.pieces.insert(range, pieces.into());
        Ok(())
    }
}

fn same_callers(a: Place, b: Place) -> bool {
    fn callers<'a>(place: Place<'a>) -> impl Iterator<Item = (Location, &'a [u8])> {
        place.outwards().skip(1).map(|caller| (caller.raw_location(), caller.scope().name))
    }
    std::ptr::eq(a.scope(), b.scope()) || callers(a).eq(callers(b))
}

/// Replaces the addresses of calls with their inline stacks, and moves each instruction's counts to
/// the innermost function that it belongs to.
pub(super) fn name_contexts(
    program: &Program,
    counts: &mut Counts,
    options: &ContextOptions,
) -> Result<(), Error> {
    let Contexts::Calls(calls) = &counts.contexts else { return Ok(()) };
    let (names, scope_names, all, by_address, pieces) = Default::default();
    let locator = Locator::new(program);
    let mut stacks =
        Stacks { program: *program, locator, names, scope_names, all, by_address, pieces };
    program.debug_info.prepare(counts.ranges.iter().map(|range| range.item.first));
    for address in counts.callers().into_iter().chain(counts.branches().map(|b| b.0.from)) {
        stacks.at(address)?;
    }
    counts.ranges().try_for_each(|(range, _)| stacks.cut(range))?;

    let mut named = NamedContexts::default();
    let mut shortener = Shortener::new(options.max_recursion_width, options.max_depth);
    let (mut expanded, mut new_ranges, mut new_branches) = (Vec::new(), Vec::new(), Vec::new());
    for (context, ranges, branches) in counts.by_context() {
        let paths = &mut named.paths;
        let callers = calls.fold(&mut expanded, context, PathId::EMPTY, |outer, call| {
            let stack = stacks.by_address[&call];
            stack.map_or(PathId::EMPTY, |stack| {
                paths.extend(outer, stacks.all[stack].iter().copied())
            })
        });
        let mut context_of = |stack: StackId| {
            let Some((own, inliners)) = stack.and_then(|stack| stacks.all[stack].split_last())
            else {
                return PathId::EMPTY;
            };
            let path = paths.extend(callers, inliners.iter().copied());
            let path = shortener.shorten(paths, path);
            let path = paths.child(path, Frame { location: Location::default(), ..*own });
            named.inlined.extend((!inliners.is_empty()).then_some(path));
            path
        };
        for &Counted { item, count, .. } in ranges {
            let pieces = stacks.pieces[&item].iter();
            new_ranges.extend(pieces.map(|&(item, stack)| Counted {
                context: context_of(stack),
                item,
                count,
            }));
        }
        for &branch in branches {
            let context = context_of(stacks.by_address[&branch.item.from]);
            new_branches.push(Counted { context, ..branch });
        }
    }
    named.names = stacks.names;
    (counts.contexts, counts.ranges, counts.branches) =
        (Contexts::Named(named), new_ranges, new_branches);
    counts.consolidate();
    Ok(())
}

pub(super) fn tree<'a>(
    program: &Program<'a>,
    counts: &Counts,
    named: &NamedContexts,
    sampled: &Sampled<'a>,
    options: &Options,
) -> Result<Tree, Error> {
    let mut tree = Tree::new(named.names.clone());
    let (mut locator, mut nodes) = (Locator::new(program), Vec::new());
    for (context, ranges, branches) in counts.by_context() {
        let mut node = ROOT;
        if let Some((callers, own)) = named.paths.split(context) {
            node = tree.node(&named.paths, &mut nodes, callers, own.name);
            let samples = tree.samples_mut(node);
            if named.inlined.contains(&context) {
                samples.attributes |= Attributes::WAS_INLINED;
            }
            let runs = coverage(ranges.iter().map(|range| (range.item.span(), range.count)));
            for (span, count) in runs.into_iter().filter(|run| run.1 > 0) {
                for instruction in program.code().within(span) {
                    let Some(place) = locator.place(instruction.address)? else { continue };
                    let line = samples.count_mut(program.location(&place));
                    *line = program.source_count(&place, count).max(*line);
                    samples.total = samples.total.saturating_add(count);
                }
            }
        }
        for &Counted { item: branch, count, .. } in branches {
            let Some(callee) = sampled.callee(branch.to) else { continue };
            let callee: Name = tree.names.intern(callee);
            let mut site = Location::default();
            if let Some(place) = locator.place(branch.from)?.filter(|_| node != ROOT) {
                tree.samples_mut(node).add_target(program.location(&place), callee, count);
                // llvm-profgen does not decode this one, which parts a callee's head from its body.
                site = if counts.traced { program.location(&place) } else { place.raw_location() };
            }
            let callee = tree.child(node, site, callee);
            let head = &mut tree.samples_mut(callee).head;
            *head = head.saturating_add(count);
        }
    }
    estimate_inlined_calls(&mut tree);
    for record in &mut tree.records {
        if options.sum_totals {
            sum_totals(&mut record.samples);
        }
        raise_lines_to_targets(&mut record.samples);
    }
    Ok(tree)
}

/// No branch counts an inlined call, so its callee's first line stands in for it.
fn estimate_inlined_calls(tree: &mut Tree) {
    for node in tree.breadth_first().into_iter().rev() {
        let (caller, call) = (tree.parent(node), tree.call(node));
        let Some(callee) = tree.samples(node).filter(|callee| callee.head == 0 && caller != ROOT)
        else {
            continue;
        };
        let count = callee.entry_estimate(true).max(callee.lines().is_empty().into());
        let samples = tree.samples_mut(caller);
        samples.add_target(call.location, call.name, count);
        samples.add_count(call.location, count);
        samples.total = samples.total.saturating_add(count);
    }
}
