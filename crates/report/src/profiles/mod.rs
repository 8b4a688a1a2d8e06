//! The ways of compilers' profiles into a report. They have counts but no time and no addresses.

mod contextual;
mod samples;

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::FxHashMap;

use crate::listing::{Annotate, Counts, Line, Note, Panes, plain_rows, source_rows};
use crate::sources::Origin;
use crate::weights::add;
use crate::{FunctionId, Measure, NodeId, Report, Sources, Weights};

/// A place in a function, as a profile names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spot {
    /// Lines from the function's first.
    Offset(i16),
    Probe(u32),
    Counter(u32),
    CallSite(u32),
}

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offset(offset) => write!(f, "line {offset:+}"),
            Self::Probe(index) => write!(f, "probe {index}"),
            Self::Counter(0) => write!(f, "entries"),
            Self::Counter(index) => write!(f, "counter {index}"),
            Self::CallSite(index) => write!(f, "call site {index}"),
        }
    }
}

enum Happened {
    Ran { runs: u64, weight: u64 },
    Called { callee: FunctionId, count: u64, weight: u64 },
    Inlined { callee: FunctionId, weight: u64 },
}

struct Mark {
    /// The stack, out to the first function that was not inlined.
    node: NodeId,
    spot: Spot,
    happened: Happened,
}

#[derive(Default)]
struct Annotator {
    marks: FxHashMap<FunctionId, Vec<Mark>>,
    /// Where functions start, if a binary says so.
    declarations: FxHashMap<FunctionId, (Origin, u32)>,
}

impl Annotator {
    fn mark(&mut self, function: FunctionId, node: NodeId, spot: Spot, happened: Happened) {
        self.marks.entry(function).or_default().push(Mark { node, spot, happened });
    }
}

fn count<'a, K: Ord>(marks: impl Iterator<Item = (K, &'a Happened)>) -> BTreeMap<K, Counts> {
    let mut rows = BTreeMap::<_, (Counts, BTreeMap<_, _>, Vec<_>)>::new();
    for (key, happened) in marks {
        let (counts, callees, inlined) = rows.entry(key).or_default();
        let weight = match *happened {
            Happened::Ran { runs, weight } => {
                add(&mut counts.runs, runs);
                counts.own += Weights::of(Measure::Count, weight);
                weight
            }
            Happened::Called { callee, count, weight } => {
                add(callees.entry(callee).or_default(), count);
                weight
            }
            Happened::Inlined { callee, weight } => {
                inlined.extend((!inlined.contains(&callee)).then_some(callee));
                weight
            }
        };
        counts.total += Weights::of(Measure::Count, weight);
    }
    let finished = rows.into_iter().map(|(key, (counts, callees, inlined))| {
        let notes = Note::calls(callees).into_iter().chain(inlined.into_iter().map(Note::inlined));
        (key, Counts { notes: notes.collect(), ..counts })
    });
    finished.collect()
}

impl Annotate for Annotator {
    fn annotate(
        &self,
        function: FunctionId,
        contexts: &[NodeId],
        _: &Report,
        sources: &Sources,
    ) -> Panes {
        let Some(marks) = self.marks.get(&function) else { return Panes::default() };
        let views = [None].into_iter().chain(contexts.iter().map(Some)).map(|context| {
            let marks = marks.iter().filter(move |mark| context.is_none_or(|&n| n == mark.node));
            marks.map(|mark| (mark.spot, &mark.happened))
        });
        let source = match self.declarations.get(&function) {
            Some((origin, first)) => {
                let line = |spot| match spot {
                    Spot::Offset(offset) => first.saturating_add_signed(offset.into()),
                    _ => 0,
                };
                let on_line = |(spot, happened)| (Line { file: 0, number: line(spot) }, happened);
                let views = views.map(|marks| count(marks.map(on_line)));
                source_rows(views.collect(), |_| origin, sources)
            }
            None => plain_rows(views.map(count).collect()),
        };
        Panes { source, code: Vec::new() }
    }
}
