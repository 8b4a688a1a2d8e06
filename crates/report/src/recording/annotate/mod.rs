//! A function's [`lines`] and [`instructions`], wherever it was inlined.

mod instructions;
mod lines;

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::code::Code;
use super::flow::{Event, Step, Steps, Trips};
use crate::listing::{Annotate, Note, NoteKind, Panes, Row, shares, source_rows};
use crate::write::numbers::{compact, percent};
use crate::{Binaries, FunctionId, NodeId, Report, Sources};

/// The most ways of one branch that are named.
const MAX_WAYS: usize = 4;

/// A host, and one of its stacks or else all of them.
type Selection = (FunctionId, Option<NodeId>);

pub(super) struct Annotator<'a, 's> {
    code: Code,
    /// Sorted by host and node.
    events: Vec<Event>,
    binaries: &'a Binaries<'s>,
    /// The entries of each function, with those of the functions inlined into it.
    entries: OnceLock<FxHashMap<FunctionId, Vec<u32>>>,
    steps: Mutex<FxHashMap<Selection, Arc<OnceLock<Steps>>>>,
}

impl<'a, 's> Annotator<'a, 's> {
    pub fn new(code: Code, events: Vec<Event>, binaries: &'a Binaries<'s>) -> Self {
        Self { code, events, binaries, entries: OnceLock::new(), steps: Mutex::default() }
    }

    fn entries_of(&self, function: FunctionId) -> &[u32] {
        let all = self.entries.get_or_init(|| {
            let mut all = FxHashMap::<_, Vec<_>>::default();
            for (index, entry) in (0..).zip(&self.code.entries) {
                for place in self.code.places.outwards(entry.place) {
                    let list = all.entry(self.code.places.scope(place).function).or_default();
                    list.extend((list.last() != Some(&index)).then_some(index));
                }
            }
            all
        });
        all.get(&function).map_or(&[], Vec::as_slice)
    }

    fn steps(&self, (host, node): Selection) -> Arc<OnceLock<Steps>> {
        let mut cache = self.steps.lock().expect("nothing panics under the lock");
        let cell = cache.entry((host, node)).or_default().clone();
        drop(cache);
        cell.get_or_init(|| {
            let key = |event: &Event| (event.host, node.and(Some(event.node)));
            let start = self.events.partition_point(|event| key(event) < (host, node));
            let end = self.events.partition_point(|event| key(event) <= (host, node));
            Steps::new(&self.code, &self.events[start..end])
        });
        cell
    }
}

impl Annotate for Annotator<'_, '_> {
    fn annotate(
        &self,
        function: FunctionId,
        contexts: &[NodeId],
        report: &Report,
        sources: &Sources,
    ) -> Panes {
        let (code, tree) = (&self.code, &report.tree);
        let host = |index: &u32| code.scope(*index as usize).host;
        let (mut by_line, mut by_entry, mut shown) = (Vec::new(), Vec::new(), None);
        for context in [None].into_iter().chain(contexts.iter().copied().map(Some)) {
            let stretches = self.entries_of(function).chunk_by(|a, b| host(a) == host(b));
            let hosts: Vec<_> = stretches
                .filter(|all| context.is_none_or(|node| tree.function(node) == Some(host(&all[0]))))
                .map(|all| (all, self.steps((host(&all[0]), context))))
                .collect();
            let steps: Vec<(usize, &Step)> = (hosts.iter())
                .flat_map(|(all, steps)| {
                    all.iter().filter_map(|&index| Some((index as usize, steps.get()?.get(index)?)))
                })
                .collect();
            by_line.push(lines::count(code, function, &steps));
            let shown = shown.get_or_insert_with(|| instructions::hottest_hosts(code, &steps));
            by_entry.push(instructions::count(code, &steps, &shown.0));
        }
        let heading = |host| {
            (host != function).then(|| format!("inlined in {}", report.functions[host].name))
        };
        let mut rows = instructions::rows(code, self.binaries, heading, by_entry);
        if let Some((_, others @ 1..)) = shown {
            rows.push(Row::Heading(format!("and in {others} more functions")));
        }
        let source = source_rows(by_line, |file| &code.places.files[file as usize], sources);
        Panes { source, code: rows }
    }
}

fn loop_note(Trips { iterations, entries }: Trips) -> Note {
    let trips = iterations as f64 / entries as f64;
    let text = match entries {
        0 => "loop, longer than a burst".into(),
        _ if trips < 99.95 => format!("loop, {trips:.1} trips"),
        _ => format!("loop, {} trips", compact(trips.round() as u64)),
    };
    Note(NoteKind::Loop, text, None)
}

/// Where a branch went, given the words for each way.
fn branch_note(ways: impl IntoIterator<Item = (String, u64)>) -> Option<Note> {
    let ways = shares(ways);
    if let [(only, _)] = &ways[..] {
        return Some(Note(NoteKind::Steady, format!("always {only}"), None));
    }
    let named = ways.iter().take(MAX_WAYS).map(|(way, share)| format!("{} {way}", percent(*share)));
    let others = (ways.len() > MAX_WAYS).then(|| format!("{} more", ways.len() - MAX_WAYS));
    let text = named.chain(others).collect::<Vec<_>>().join(", ");
    (!ways.is_empty()).then_some(Note(NoteKind::Branch, text, None))
}
