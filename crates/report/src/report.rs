//! What every kind of input becomes.

use rustc_hash::FxHashMap;

use crate::listing::{Annotate, Listing};
use crate::quality::Quality;
use crate::totals::{Context, Totals};
use crate::{CallTree, FunctionId, Functions, Measure, Sources};

/// How often each function called each other one, leaving out inlined calls.
pub(crate) type Calls = FxHashMap<(FunctionId, FunctionId), u64>;

/// The subject of a report, or its baseline.
pub(crate) struct Input<'a> {
    /// The file that it came from.
    pub title: String,
    /// What [`Measure::Count`] counts.
    pub count_name: &'static str,
    pub calls: Calls,
    pub quality: Option<Quality>,
    /// What is missing, and how to supply it.
    pub lack: Option<String>,
    pub annotator: Box<dyn Annotate + 'a>,
}

/// One input, or two to compare. Add the subject first, then any baseline of the same kind.
#[derive(Default)]
pub struct Report<'a> {
    pub(crate) functions: Functions,
    pub(crate) tree: CallTree,
    pub(crate) inputs: Vec<Input<'a>>,
    pub(crate) normalize_time: bool,
}

impl Report<'_> {
    /// A report that will get a baseline. Counts have no absolute scale, so the baseline's are
    /// scaled to the subject's total; `normalize_time` does the same to time.
    pub fn comparing(normalize_time: bool) -> Self {
        Self { functions: Functions::across_modules(), normalize_time, ..Self::default() }
    }

    /// Whether the subject has any weight in `measure`.
    pub fn has(&self, measure: Measure) -> bool {
        self.tree.nodes().iter().any(|node| node.own[0][measure] != 0)
    }

    /// Whether the input that was added last has no weight at all.
    pub fn last_is_empty(&self) -> bool {
        let side = self.inputs.len().saturating_sub(1);
        self.tree.nodes().iter().all(|node| node.own[side].is_zero())
    }

    /// The functions of all inputs.
    pub fn functions(&self) -> &Functions {
        &self.functions
    }

    /// One note on the binaries and sources that were missed so far, and how to supply them.
    pub fn note(&self, sources: &Sources) -> Option<String> {
        let mut parts: Vec<_> = self.inputs.iter().filter_map(|input| input.lack.clone()).collect();
        parts.dedup();
        parts.extend(sources.lack());
        (!parts.is_empty()).then(|| parts.join(" "))
    }

    /// The measures that every input has.
    pub(crate) fn measures(&self, totals: &Totals) -> Vec<Measure> {
        let wholes = &totals.whole[..self.inputs.len()];
        let all = [Measure::Time, Measure::Count].into_iter();
        all.filter(|&measure| wholes.iter().all(|whole| whole[measure] != 0)).collect()
    }

    pub(crate) fn name_of(&self, measure: Measure) -> &'static str {
        match measure {
            Measure::Time => "CPU time",
            Measure::Count => self.inputs[0].count_name,
        }
    }

    /// Whether a comparison in `measure` is of amounts rather than of shares.
    pub(crate) fn is_absolute(&self, measure: Measure) -> bool {
        measure == Measure::Time && !self.normalize_time
    }

    pub(crate) fn listing(
        &self,
        side: usize,
        function: FunctionId,
        contexts: Vec<Context>,
        sources: &Sources,
    ) -> Listing {
        let nodes: Vec<_> = contexts.iter().map(|context| context.node).collect();
        let panes = self.inputs[side].annotator.annotate(function, &nodes, self, sources);
        Listing { contexts, panes }
    }
}
