//! Sample profiles.

use std::sync::Arc;

use runahead_binary::Binary;
use runahead_profile::{Attributes, Location, Name, Profile, Samples};
use rustc_hash::FxHashMap;

use super::{Annotator, Happened, Spot};
use crate::functions::printable;
use crate::report::{Calls, Input};
use crate::sources::Origin;
use crate::weights::add;
use crate::{CallTree, FunctionId, Functions, Measure, Report, Weights, demangle};

impl Report<'_> {
    /// Adds a sample profile. The `binaries` that it was made from lead to the source text.
    pub fn add_samples(&mut self, title: &str, profile: &Profile, binaries: &[Binary]) {
        let (side, no_module) = (self.inputs.len(), Arc::from(""));
        let mut ids = FxHashMap::default();
        let mut id = |name: Name| {
            let text = profile.names.text(name);
            *ids.entry(name).or_insert_with(|| self.functions.intern(&demangle(text), &no_module))
        };
        let spot = |location: Location| match profile.kind.probe_based {
            true => Spot::Probe(location.offset),
            // Offsets wrap at 16 bits, so a line above the function's first is a large one.
            false => Spot::Offset(location.offset as i16),
        };
        let (mut annotator, mut calls) = (Annotator::default(), Calls::default());
        for (context, samples) in profile.hottest_first() {
            let mut host = CallTree::ROOT;
            for frame in context.frames() {
                host = self.tree.child(host, id(frame.name), false);
            }
            let mut pending = vec![(host, id(context.name), samples)];
            while let Some((node, function, samples)) = pending.pop() {
                let mut mark = |at, happened| annotator.mark(function, host, spot(at), happened);
                let own = own_weight(samples);
                self.tree.add(node, side, Weights::of(Measure::Count, own));
                // The total is stored apart from the lines, so it is shared out among them.
                let sum: u128 = samples.lines().iter().map(|line| u128::from(line.count)).sum();
                for line in samples.lines().chunk_by(|a, b| a.location.offset == b.location.offset)
                {
                    let counts = line.iter().map(|block| block.count);
                    let part = counts.clone().fold(0, u64::saturating_add);
                    let weight = (u128::from(own) * u128::from(part) / sum.max(1)) as u64;
                    mark(
                        line[0].location,
                        Happened::Ran { runs: counts.max().unwrap_or(0), weight },
                    );
                }
                for target in samples.targets() {
                    let (callee, count) = (id(target.name), target.count);
                    add(calls.entry((function, callee)).or_default(), count);
                    mark(target.location, Happened::Called { callee, count, weight: 0 });
                }
                for inlinee in samples.inlinees() {
                    let (callee, samples) = (id(inlinee.name), &inlinee.samples);
                    let is_copy = samples.attributes & Attributes::DUPLICATED_INTO_BASE != 0;
                    let weight = if is_copy { 0 } else { samples.total };
                    mark(inlinee.location, Happened::Inlined { callee, weight });
                    if !is_copy {
                        pending.push((self.tree.child(node, callee, true), callee, samples));
                    }
                }
            }
        }
        let has_lines = !profile.kind.probe_based;
        if has_lines {
            for binary in binaries {
                find_declarations(binary, &self.functions, &mut annotator.declarations);
            }
        }
        let lack = "For source text, name the program that was profiled with --binary.";
        self.inputs.push(Input {
            title: printable(title),
            count_name: "Samples",
            calls,
            quality: None,
            lack: (has_lines && binaries.is_empty()).then(|| lack.into()),
            annotator: Box::new(annotator),
        });
    }
}

fn own_weight(samples: &Samples) -> u64 {
    samples
        .inlinees()
        .iter()
        .fold(samples.total, |rest, inner| rest.saturating_sub(inner.samples.total))
}

/// Looks through the code of `functions` for the file and first line of each, inlined ones too.
/// Namesakes that start in different places get none, since their lines are mixed.
fn find_declarations(
    binary: &Binary,
    functions: &Functions,
    declarations: &mut FxHashMap<FunctionId, (Origin, u32)>,
) -> Option<()> {
    let info = binary.debug_info().ok()?;
    let by_name: FxHashMap<_, _> = functions.iter().map(|(id, f)| (&*f.name, id)).collect();
    let mut ids = FxHashMap::default();
    let mut id = |name| *ids.entry(name).or_insert_with(|| by_name.get(&*demangle(name)).copied());
    let mut found = FxHashMap::default();
    for symbol in binary.symbols().all() {
        let Some(outer) = id(symbol.name) else { continue };
        let Ok(Some((function, _))) = info.function_at(symbol.span.start) else { continue };
        let Ok(mut map) = info.source_map(function) else { continue };
        let mut seen = vec![false; map.scopes().len()];
        for instruction in binary.code().within(symbol.span) {
            let mut next = Some(map.position(instruction.address));
            while let Some(position) = next {
                let (index, location) = (position.scope as usize, position.location);
                let scope = map.scopes()[index];
                next = scope.caller;
                let first = scope.declaration_line;
                if (1..=location.line).contains(&first)
                    && !std::mem::replace(&mut seen[index], true)
                    && let Some(function) = if index == 0 { Some(outer) } else { id(scope.name) }
                {
                    let known = found.entry(function).or_insert(Some((location.file, first)));
                    *known = known.filter(|known| known.1 == first);
                }
            }
        }
    }
    declarations.extend(found.into_iter().filter_map(|(function, known)| {
        let (file, first) = known?;
        Some((function, (Origin::new(info.source_file(file)?, binary), first)))
    }));
    Some(())
}
