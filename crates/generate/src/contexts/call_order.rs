//! An order of functions in which callers come before their callees.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use runahead_profile::Name;
use rustc_hash::FxHashMap;

use super::tree::{NodeId, ROOT, Tree};

/// For each function, its callees in order, each with the number of calls.
type Graph = Vec<Vec<(usize, u64)>>;

/// Calls no more frequent than a non-zero `cold` are ignored, which keeps the order steady from one
/// recording to the next. With `order_cycles`, cycles are broken at their least frequent calls.
pub(super) fn callers_first(
    tree: &Tree,
    nodes: &[NodeId],
    cold: u64,
    order_cycles: bool,
) -> Vec<Name> {
    let mut functions = Vec::from_iter(tree.functions());
    functions.sort_unstable_by(|&a, &b| tree.names.compare(a, b));
    let numbers: FxHashMap<_, _> = functions.iter().copied().zip(0..).collect();
    let number = |node| numbers[&tree.call(node).name];

    let mut calls = vec![BTreeMap::<usize, u64>::new(); functions.len()];
    for &node in nodes.iter().filter(|&&node| tree.parent(node) != ROOT) {
        let count = calls[number(tree.parent(node))].entry(number(node)).or_default();
        *count = count.saturating_add(tree.call_count(node).unwrap_or(0));
    }
    let warm = |callees: BTreeMap<_, _>| {
        callees.into_iter().filter(|call| cold == 0 || call.1 > cold).collect()
    };
    let graph: Graph = calls.into_iter().map(warm).collect();

    let mut order = Vec::with_capacity(functions.len());
    for mut component in components(&graph).into_iter().rev() {
        match order_cycles && component.len() > 1 {
            true => component = along_heaviest_calls(&graph, &component),
            false => component.reverse(),
        }
        order.extend(component.into_iter().map(|function| functions[function]));
    }
    order
}

/// Tarjan's strongly connected components, callees first.
fn components(graph: &Graph) -> Vec<Vec<usize>> {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    let mut visits = vec![UNSEEN; graph.len()];
    let (mut clock, mut open, mut found) = (0, Vec::new(), Vec::new());
    // A function, its callees still to look at, and the earliest visit that it reaches.
    let mut path = Vec::new();
    for start in 0..graph.len() {
        let mut entering = Some(start).filter(|&start| visits[start] == UNSEEN);
        loop {
            if let Some(function) = entering.take() {
                clock += 1;
                visits[function] = clock;
                open.push(function);
                path.push((function, graph[function].iter(), clock));
            }
            let Some((function, callees, earliest)) = path.last_mut() else { break };
            if let Some(&(callee, _)) = callees.next() {
                match visits[callee] {
                    UNSEEN => entering = Some(callee),
                    visit => *earliest = visit.min(*earliest),
                }
                continue;
            }
            let (function, earliest) = (*function, *earliest);
            path.pop();
            if let Some(caller) = path.last_mut() {
                caller.2 = earliest.min(caller.2);
            }
            if earliest == visits[function] {
                let first = open.partition_point(|&other| visits[other] < earliest);
                let component: Vec<_> = open.drain(first..).rev().collect();
                component.iter().for_each(|&member| visits[member] = DONE);
                found.push(component);
            }
        }
    }
    found
}

/// A topological order of the spanning tree that keeps the most calls.
fn along_heaviest_calls(graph: &Graph, members: &[usize]) -> Vec<usize> {
    let places: FxHashMap<_, _> = members.iter().copied().zip(0..).collect();
    let mut calls: Vec<(usize, usize, u64)> = Vec::new();
    for (caller, &member) in members.iter().enumerate() {
        let inside = |(callee, count): &(usize, u64)| Some((caller, *places.get(callee)?, *count));
        calls.extend(graph[member].iter().filter_map(inside));
    }
    calls.sort_by_key(|call| Reverse(call.2));

    let mut leaders: Vec<_> = (0..members.len()).collect();
    let (mut callees, mut waits) = (vec![Vec::new(); members.len()], vec![0; members.len()]);
    for &(caller, callee, _) in &calls {
        let [first, second] = [caller, callee].map(|mut member| {
            while leaders[member] != member {
                leaders[member] = leaders[leaders[member]];
                member = leaders[member];
            }
            member
        });
        if first != second {
            leaders[first] = second;
            callees[caller].push(callee);
            waits[callee] += 1;
        }
    }

    let mut queued = vec![false; members.len()];
    let callers = calls.iter().map(|call| call.0).filter(|&caller| waits[caller] == 0);
    let mut ready: VecDeque<_> =
        callers.filter(|&caller| !std::mem::replace(&mut queued[caller], true)).collect();
    let mut order = Vec::with_capacity(members.len());
    while let Some(caller) = ready.pop_front() {
        order.push(members[caller]);
        callees[caller].sort_unstable_by_key(|&callee| members[callee]);
        for &callee in &callees[caller] {
            waits[callee] -= 1;
            ready.extend((waits[callee] == 0).then_some(callee));
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    fn reaches(graph: &Graph, from: usize, to: usize) -> bool {
        let mut seen = vec![from];
        for _ in graph {
            seen.extend(seen.clone().iter().flat_map(|&at| &graph[at]).map(|call| call.0));
            seen.sort_unstable();
            seen.dedup();
        }
        seen.contains(&to)
    }

    proptest! {
        #[test]
        fn components_are_the_cycles_and_callees_come_first(
            calls in vec(btree_map(0..8usize, 0..5u64, 0..3), 8),
        ) {
            let graph: Graph = calls.into_iter().map(Vec::from_iter).collect();
            let found = components(&graph);
            let place = |function| found.iter().position(|members| members.contains(&function)).unwrap();
            for (a, b) in (0..64).map(|pair| (pair / 8, pair % 8)) {
                let (forth, back) = (reaches(&graph, a, b), reaches(&graph, b, a));
                prop_assert_eq!(place(a) == place(b), forth && back);
                prop_assert!(!forth || place(b) <= place(a));
            }
            for members in found.iter().filter(|members| members.len() > 1) {
                let ordered = along_heaviest_calls(&graph, members);
                prop_assert!(ordered.len() == members.len() && members.iter().all(|m| ordered.contains(m)));
            }
        }
    }

    #[test]
    fn a_cycle_is_broken_at_its_rarest_call() {
        let graph = vec![vec![(1, 1)], vec![(2, 50)], vec![(0, 40)]];
        assert_eq!(along_heaviest_calls(&graph, &[2, 1, 0]), [1, 2, 0]);
    }
}
