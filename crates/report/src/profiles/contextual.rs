//! Contextual profiles, weighed by the sum of their counters.

use std::sync::Arc;

use runahead_contextual::{Context, Functions, Guid, Profile};
use rustc_hash::FxHashMap;

use super::{Annotator, Happened, Spot};
use crate::functions::printable;
use crate::report::{Calls, Input};
use crate::weights::add;
use crate::{CallTree, FunctionId, Measure, NodeId, Report, Weights, demangle};

/// A context whose callees are still being read.
struct Open {
    node: NodeId,
    function: FunctionId,
    site: u32,
    entries: u64,
    total: u64,
}

struct Intake<'r, 'a> {
    report: &'r mut Report<'a>,
    symbols: &'r FxHashMap<Guid, &'r [u8]>,
    ids: FxHashMap<Guid, FunctionId>,
    annotator: Annotator,
    calls: Calls,
}

impl Report<'_> {
    /// Adds a contextual profile, whose functions are named by `symbols` or else by their GUIDs.
    pub fn add_contextual(
        &mut self,
        title: &str,
        profile: &Profile,
        symbols: &FxHashMap<Guid, &[u8]>,
    ) {
        let (ids, annotator, calls) = Default::default();
        let mut intake = Intake { report: self, symbols, ids, annotator, calls };
        for root in profile.roots.values() {
            let node = intake.add_tree(root.tree.contexts());
            intake.add_functions(node, "[unknown call site]", &root.unhandled);
        }
        intake.add_functions(CallTree::ROOT, "[outside the roots]", &profile.flat);
        let Intake { ids, annotator, calls, .. } = intake;
        let unnamed = ids.keys().filter(|guid| !symbols.contains_key(guid)).count();
        let lack = format!(
            "{unnamed} of {} functions have only a GUID; name the instrumented program with \
             --binary.",
            ids.len()
        );
        self.inputs.push(Input {
            title: printable(title),
            count_name: "Counts",
            calls,
            quality: None,
            lack: (unnamed > 0).then_some(lack),
            annotator: Box::new(annotator),
        });
    }
}

impl Intake<'_, '_> {
    fn add(&mut self, parent: NodeId, guid: Guid, site: u32, counters: &[u64]) -> Open {
        let function = *self.ids.entry(guid).or_insert_with(|| {
            let name = self.symbols.get(&guid).map_or(guid.to_string(), |name| demangle(name));
            self.report.functions.intern(&name, &Arc::from(""))
        });
        let node = self.report.tree.child(parent, function, false);
        let total = counters.iter().copied().fold(0, u64::saturating_add);
        self.report.tree.add(node, self.report.inputs.len(), Weights::of(Measure::Count, total));
        for (index, &runs) in (0..).zip(counters) {
            let ran = Happened::Ran { runs, weight: runs };
            self.annotator.mark(function, node, Spot::Counter(index), ran);
        }
        Open { node, function, site, entries: counters[0], total }
    }

    /// Returns the root's node.
    fn add_tree<'c>(&mut self, contexts: impl Iterator<Item = Context<'c>>) -> NodeId {
        let mut path = Vec::new();
        for Context { guid, depth, site, counters } in contexts {
            self.close(&mut path, depth as usize);
            let parent = path.last().map_or(CallTree::ROOT, |caller| caller.node);
            path.push(self.add(parent, guid, site, counters));
        }
        self.close(&mut path, 1);
        path[0].node
    }

    fn close(&mut self, path: &mut Vec<Open>, depth: usize) {
        while path.len() > depth
            && let [.., caller, Open { function, site, entries, total, .. }] = &mut path[..]
        {
            add(&mut caller.total, *total);
            add(self.calls.entry((caller.function, *function)).or_default(), *entries);
            // What a function's call to itself runs is already counted on its other rows.
            let weight = if caller.function == *function { 0 } else { *total };
            let called = Happened::Called { callee: *function, count: *entries, weight };
            for happened in [called, Happened::Ran { runs: *entries, weight: 0 }] {
                self.annotator.mark(caller.function, caller.node, Spot::CallSite(*site), happened);
            }
            path.pop();
        }
    }

    fn add_functions(&mut self, parent: NodeId, title: &str, functions: &Functions) {
        if !functions.is_empty() {
            let group = self.report.functions.intern(title, &Arc::from(""));
            let parent = self.report.tree.child(parent, group, false);
            for (&guid, counters) in functions {
                let Open { function, entries, .. } = self.add(parent, guid, 0, counters);
                add(self.calls.entry((group, function)).or_default(), entries);
            }
        }
    }
}
