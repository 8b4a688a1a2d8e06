//! Weights by call stack, where a stack is a list of functions rather than of addresses.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{FunctionId, Weights};

/// An index into [`CallTree`]. A parent's is below its children's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
pub struct NodeId(pub u32);

/// One call stack.
#[derive(Debug, Clone, Copy, Default)]
pub struct Node {
    /// The stack of the caller, and the function that it calls. The two roots have none.
    pub call: Option<(NodeId, FunctionId)>,
    /// Whether the compiler inlined every such call.
    pub inlined: bool,
    /// The weights of the function's own code, in the subject and in the baseline.
    pub own: [Weights; 2],
}

/// Every stack of a report, with inlined calls as frames of their own.
#[derive(Debug)]
pub struct CallTree {
    nodes: Vec<Node>,
    children: FxHashMap<(NodeId, FunctionId), NodeId>,
}

impl Default for CallTree {
    fn default() -> Self {
        Self { nodes: vec![Node::default(); 2], children: FxHashMap::default() }
    }
}

impl CallTree {
    /// Above the stacks that reach their thread's first frame.
    pub const ROOT: NodeId = NodeId(0);
    /// Above those that do not.
    pub const TRUNCATED: NodeId = NodeId(1);
    /// What [`Self::TRUNCATED`] is called.
    pub(crate) const TRUNCATED_NAME: &str = "[truncated]";

    /// Every node, by id.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub(crate) fn child(&mut self, parent: NodeId, function: FunctionId, inlined: bool) -> NodeId {
        let id = *self.children.entry((parent, function)).or_insert_with_key(|&call| {
            self.nodes.push(Node { call: Some(call), inlined, ..Node::default() });
            NodeId(self.nodes.len() as u32 - 1)
        });
        self.nodes[id.0 as usize].inlined &= inlined;
        id
    }

    pub(crate) fn add(&mut self, id: NodeId, side: usize, weights: Weights) {
        self.nodes[id.0 as usize].own[side] += weights;
    }

    /// The node, then its callers out to a root.
    pub(crate) fn outwards(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| self[id].call.map(|(parent, _)| parent))
    }

    pub(crate) fn function(&self, id: NodeId) -> Option<FunctionId> {
        self[id].call.map(|(_, function)| function)
    }
}

impl std::ops::Index<NodeId> for CallTree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

/// For each node of a forest, given as its parent and key, whether no ancestor has the same key.
/// Adding up only those nodes counts recursion once. Roots are `None`, and are never outermost.
pub(crate) fn outermost<K: Copy + Eq + Hash>(nodes: &[Option<(usize, K)>]) -> Vec<bool> {
    let mut first_child = vec![None; nodes.len()];
    let mut next_sibling = vec![None; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        if let Some((parent, _)) = node {
            next_sibling[index] = first_child[*parent].replace(index);
        }
    }
    let (mut result, mut open) = (vec![false; nodes.len()], FxHashSet::default());
    let mut path: Vec<_> = (0..nodes.len()).filter(|&index| nodes[index].is_none()).collect();
    while let Some(&index) = path.last() {
        if let Some(child) = first_child[index] {
            first_child[index] = next_sibling[child];
            result[child] = nodes[child].is_some_and(|(_, key)| open.insert(key));
            path.push(child);
        } else {
            path.pop();
            if let Some((_, key)) = nodes[index].filter(|_| result[index]) {
                open.remove(&key);
            }
        }
    }
    result
}

#[cfg(test)]
mod tests {
    #[test]
    fn outermost_agrees_with_a_walk_up_from_each_node() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut nodes = vec![None, None];
            for index in 2..40 {
                nodes.push(Some((random.usize(index / 2..index), random.u8(..5))));
            }
            for (node, is_outermost) in nodes.iter().zip(super::outermost(&nodes)) {
                let mut keys = std::iter::successors(*node, |node| nodes[node.0]).map(|n| n.1);
                let expected = keys.next().is_some_and(|own| keys.all(|key| key != own));
                assert_eq!(is_outermost, expected);
            }
        }
    }
}
