//! BOLT's `.fdata`: the count of each edge between basic blocks, by symbol and offset.

use std::collections::BTreeMap;
use std::io::Write;

use runahead_binary::{Binary, Flow, Instruction, LinkedAddress, Span, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::blocks::{blocks, code_around};
use crate::counts::{coverage, without_contexts};
use crate::{Branch, Counts, Error, Warning, diagnose};

/// The profile that `llvm-bolt -data` reads. It needs symbols, but no debug info.
pub fn bolt_profile(binary: &Binary, counts: &Counts) -> Result<(Vec<u8>, Vec<Warning>), Error> {
    let (ranges, branches) = (without_contexts(&counts.ranges), without_contexts(&counts.branches));
    let warnings = diagnose::counts(binary.code(), counts, &ranges)?;
    let mut places = Places { binary, names: FxHashMap::default() };
    let mut out = Vec::new();
    if counts.measures_time {
        out.extend(b"no_lbr\n");
        for (range, count) in
            ranges.into_iter().filter(|entry| function(binary, entry.0.first).is_some())
        {
            places.write(&mut out, range.first);
            let _ = writeln!(out, "{count}");
        }
    } else {
        let runs = coverage(
            ranges
                .iter()
                .map(|&(range, count)| (Span { start: range.first, end: range.last }, count)),
        );
        for (Branch { from, to }, count) in edges(binary, &runs, branches) {
            places.write(&mut out, from);
            places.write(&mut out, to);
            let _ = writeln!(out, "0 {count}");
        }
    }
    if places.names.is_empty() { Err(Error::Stripped) } else { Ok((out, warnings)) }
}

/// `runs` has how often each instruction fell through to the next.
fn edges(
    binary: &Binary,
    runs: &[(Span, u64)],
    taken: Vec<(Branch, u64)>,
) -> BTreeMap<Branch, u64> {
    let code = binary.code();
    let is_edge =
        |&(Branch { from, to }, _): &(Branch, u64)| match (code.at(from), function(binary, to)) {
            (_, None) => false,
            (Some(source), _) => source.flow != Flow::Return,
            (None, Some(target)) => target.span.start == to,
        };
    let mut edges: BTreeMap<_, _> = taken.into_iter().filter(is_edge).collect();
    let landed: FxHashSet<_> = edges.keys().map(|branch| branch.to).collect();
    let guarded = binary.guarded_calls();
    let starts_block = |before: &Instruction, address| {
        let nearest =
            || guarded[..guarded.partition_point(|span| span.start <= before.address)].last();
        let last_byte = LinkedAddress(before.end().0 - 1);
        landed.contains(&address)
            || before.flow.is_call() && nearest().is_some_and(|span| span.contains(last_byte))
    };

    let mut done = LinkedAddress(0);
    for (run, _) in runs {
        if run.start < done || function(binary, run.start).is_none() {
            continue;
        }
        let Some((span, instructions)) = code_around(binary, run.start) else { continue };
        done = span.end;
        for last in blocks(binary, &instructions, starts_block).filter_map(<[_]>::last) {
            let run = runs.get(runs.partition_point(|run| run.0.end <= last.address));
            if let Some(&(_, count)) =
                run.filter(|run| run.0.contains(last.address) && last.end() < done)
            {
                let sum = edges.entry(Branch { from: last.address, to: last.end() }).or_default();
                *sum = sum.saturating_add(count);
            }
        }
    }
    edges
}

fn function<'a>(binary: &'a Binary, address: LinkedAddress) -> Option<&'a Symbol<'a>> {
    binary.code().piece(address)?;
    binary.symbols().containing(address)
}

struct Places<'a, 's> {
    binary: &'a Binary<'s>,
    names: FxHashMap<LinkedAddress, Vec<u8>>,
}

impl Places<'_, '_> {
    fn write(&mut self, out: &mut Vec<u8>, address: LinkedAddress) {
        let Some(symbol) = function(self.binary, address) else {
            return out.extend(b"0 [unknown] 0 ");
        };
        out.extend(b"1 ");
        out.extend(
            &*self.names.entry(symbol.span.start).or_insert_with(|| name(self.binary, symbol)),
        );
        let _ = write!(out, " {:x} ", address.0 - symbol.span.start.0);
    }
}

/// BOLT numbers the local symbols of one name by address, from 1.
fn name(binary: &Binary, symbol: &Symbol) -> Vec<u8> {
    let mut name = Vec::new();
    for &byte in symbol.name {
        name.extend(matches!(byte, b' ' | b'\\').then_some(b'\\'));
        name.push(if byte == b'\n' { b'?' } else { byte });
    }
    if symbol.is_local {
        let namesakes =
            binary.symbols().related_to(symbol.name).filter(|other| other.name == symbol.name);
        let earlier =
            namesakes.filter(|other| other.is_local && other.span.start < symbol.span.start);
        let _ = write!(name, "/{}", earlier.count() + 1);
    }
    name
}
