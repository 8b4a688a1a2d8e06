//! The call tree summed by function, and by caller and callee.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::tree::outermost;
use crate::weights::add;
use crate::{CallTree, FunctionId, NodeId, Report, Weights};

/// A calling context is offered if it is among this many hottest of its function...
const MAX_CONTEXTS: usize = 8;
/// ...and has this share of the function's weight.
const MIN_CONTEXT_SHARE: f64 = 0.02;

/// The figures of a function, or of the calls from one function to another. Each array holds the
/// subject's, then the baseline's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sums {
    pub own: [Weights; 2],
    /// With everything that it calls. Recursion counts once.
    pub total: [Weights; 2],
    pub calls: [u64; 2],
    /// Whether there is a real call, and not just inlined copies.
    pub is_called: bool,
}

pub(crate) struct Totals {
    pub whole: [Weights; 2],
    pub functions: Vec<Sums>,
    /// By caller and callee, in order.
    pub edges: Vec<((FunctionId, FunctionId), Sums)>,
    by_node: Vec<[Weights; 2]>,
    /// Each function with the nodes at which it is outermost, in order.
    stacks: Vec<(FunctionId, NodeId)>,
}

fn add_both(sum: &mut [Weights; 2], weights: [Weights; 2]) {
    sum[0] += weights[0];
    sum[1] += weights[1];
}

impl Totals {
    pub fn new(report: &Report) -> Self {
        let (tree, nodes) = (&report.tree, report.tree.nodes());
        let mut by_node: Vec<_> = nodes.iter().map(|node| node.own).collect();
        for (index, node) in nodes.iter().enumerate().rev() {
            if let Some((parent, _)) = node.call {
                let weights = by_node[index];
                add_both(&mut by_node[parent.0 as usize], weights);
            }
        }
        let mut whole = by_node[CallTree::ROOT.0 as usize];
        add_both(&mut whole, by_node[CallTree::TRUNCATED.0 as usize]);

        let calls = || nodes.iter().map(|node| node.call);
        let by_function: Vec<_> =
            calls().map(|call| call.map(|(p, f)| (p.0 as usize, f))).collect();
        let by_edge: Vec<_> =
            calls().map(|call| call.map(|(p, f)| (p.0 as usize, (tree.function(p), f)))).collect();
        let (first_of_function, first_of_edge) =
            rayon::join(|| outermost(&by_function), || outermost(&by_edge));

        let mut functions = vec![Sums::default(); report.functions.iter().len()];
        let (mut edges, mut stacks) = (FxHashMap::<_, Sums>::default(), Vec::new());
        for (index, node) in nodes.iter().enumerate() {
            let Some((_, (caller, function))) = by_edge[index] else { continue };
            let count = |sums: &mut Sums, is_first| {
                add_both(&mut sums.own, node.own);
                sums.is_called |= !node.inlined;
                if is_first {
                    add_both(&mut sums.total, by_node[index]);
                }
            };
            count(&mut functions[function.0 as usize], first_of_function[index]);
            if let Some(caller) = caller {
                count(edges.entry((caller, function)).or_default(), first_of_edge[index]);
            }
            if first_of_function[index] {
                stacks.push((function, NodeId(index as u32)));
            }
        }
        for (side, input) in report.inputs.iter().enumerate() {
            for (&(caller, callee), &count) in &input.calls {
                let edge = edges.entry((caller, callee)).or_default();
                for sums in [edge, &mut functions[callee.0 as usize]] {
                    add(&mut sums.calls[side], count);
                    sums.is_called = true;
                }
            }
        }
        let mut edges: Vec<_> = edges.into_iter().collect();
        edges.sort_unstable_by_key(|edge| edge.0);
        stacks.sort_unstable();
        Self { whole, functions, edges, by_node, stacks }
    }

    /// The hottest stacks that lead to `function`, each with its weight there. An inlined
    /// function's stack ends at the function that it was inlined into.
    pub fn contexts(&self, tree: &CallTree, function: FunctionId, side: usize) -> Vec<Context> {
        let start = self.stacks.partition_point(|stack| stack.0 < function);
        let mut by_host = BTreeMap::<_, Weights>::new();
        for &(_, node) in self.stacks[start..].iter().take_while(|stack| stack.0 == function) {
            let host = tree.outwards(node).find(|&node| !tree[node].inlined).unwrap_or(node);
            *by_host.entry(host).or_default() += self.by_node[node.0 as usize][side];
        }
        by_host.retain(|_, total| !total.is_zero());
        if by_host.len() < 2 {
            return Vec::new();
        }
        let heat = |context: &Context| context.total.heat(self.whole[side]);
        let all = self.functions[function.0 as usize].total[side].heat(self.whole[side]);
        let mut contexts: Vec<_> = (by_host.into_iter())
            .map(|(node, total)| Context { node, total })
            .filter(|context| heat(context) >= all * MIN_CONTEXT_SHARE)
            .collect();
        contexts.sort_by(|a, b| heat(b).total_cmp(&heat(a)));
        contexts.truncate(MAX_CONTEXTS);
        contexts
    }
}

/// One stack that leads to a function.
#[derive(Clone, Copy, serde::Serialize)]
pub(crate) struct Context {
    pub node: NodeId,
    pub total: Weights,
}
