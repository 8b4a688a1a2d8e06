//! The loops of a weighted control-flow graph.
//!
//! A backward jump alone proves nothing, since compilers move cold blocks to a function's end. A
//! loop is a strongly connected component; taking away the edges to its header uncovers the loops
//! inside it. That needs no entry block, which a burst may never see.

use std::collections::BTreeMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::flow::Trips;
use crate::weights::add;

/// An interpreter's dispatch nests as deep as it has opcodes, and means little that far down.
const MAX_NESTING: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: usize,
    pub to: usize,
    pub count: u64,
}

pub(super) struct Loop {
    pub members: Vec<usize>,
    /// The member that most often leads back to the header.
    pub latch: usize,
    pub trips: Trips,
}

/// Every loop, outer ones first.
pub(super) fn find(all: Vec<Edge>) -> Vec<Loop> {
    let (mut loops, mut kept) = (Vec::new(), all.clone());
    for _ in 0..MAX_NESTING {
        let graph =
            DiGraph::<(), ()>::from_edges(kept.iter().map(|e| (e.from as u32, e.to as u32)));
        let components = kosaraju_scc(&graph);
        let mut component_of = vec![0; graph.node_count()];
        for (component, members) in components.iter().enumerate() {
            members.iter().for_each(|member| component_of[member.index()] = component);
        }
        kept.retain(|edge| component_of[edge.from] == component_of[edge.to]);
        kept.sort_by_key(|edge| component_of[edge.to]);

        let mut entering = vec![0; component_of.len()];
        for edge in &all {
            if edge.to < entering.len() && component_of.get(edge.from) != component_of.get(edge.to)
            {
                add(&mut entering[edge.to], edge.count);
            }
        }
        let mut inner = Vec::new();
        for edges in kept.chunk_by(|a, b| component_of[a.to] == component_of[b.to]) {
            let mut arriving = BTreeMap::new();
            edges.iter().for_each(|edge| add(arriving.entry(edge.to).or_default(), edge.count));
            // If no burst saw it entered, the first of the targets of backward jumps will do.
            let backward = edges.iter().filter(|edge| edge.to <= edge.from).map(|edge| edge.to);
            let entered = arriving.keys().copied().filter(|&member| entering[member] > 0);
            let header = entered.max_by_key(|&member| entering[member]).or(backward.min());
            let back = edges.iter().filter(|edge| Some(edge.to) == header);
            let Some(latch) = back.max_by_key(|edge| edge.count) else { continue };
            let entries = arriving.keys().fold(0_u64, |sum, &m| sum.saturating_add(entering[m]));
            let iterations = arriving[&latch.to].saturating_add(entering[latch.to]);
            loops.push(Loop {
                members: arriving.into_keys().collect(),
                latch: latch.from,
                trips: Trips { iterations, entries },
            });
            inner.extend(edges.iter().filter(|edge| edge.to != latch.to));
        }
        kept = inner;
    }
    loops
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trips(edges: &[(usize, usize, u64)]) -> Vec<(usize, u64, u64)> {
        let edges = edges.iter().map(|&(from, to, count)| Edge { from, to, count }).collect();
        find(edges).iter().map(|l| (l.latch, l.trips.iterations, l.trips.entries)).collect()
    }

    #[test]
    fn nested_loops_have_their_own_trips() {
        let edges = [(0, 1, 1), (1, 2, 10), (2, 2, 60), (2, 3, 10), (3, 1, 9), (3, 4, 1)];
        assert_eq!(trips(&edges), [(3, 10, 1), (2, 70, 10)]);
    }

    #[test]
    fn a_jump_back_from_a_cold_block_is_no_loop() {
        assert_eq!(trips(&[(0, 1, 90), (0, 3, 10), (3, 1, 10), (1, 2, 100)]), []);
    }

    #[test]
    fn a_loop_may_be_entered_in_the_middle_or_never() {
        assert_eq!(trips(&[(0, 2, 5), (1, 2, 20), (2, 1, 20), (2, 3, 5)]), [(1, 25, 5)]);
        assert_eq!(trips(&[(0, 1, 50), (1, 0, 50)]), [(1, 50, 0)]);
    }
}
