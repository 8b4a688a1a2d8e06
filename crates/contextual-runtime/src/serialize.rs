//! A snapshot as a CTXP file.

use crate::encode::{Block, Encoder, Words, block};
use crate::forest::Root;
use crate::memory::List;
use crate::node::Node;
use crate::snapshot::Snapshot;

impl Words for List<u32> {
    #[inline]
    fn push(&mut self, word: u32) {
        self.push(word);
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [u32] {
        self
    }
}

/// A node on the path from a root.
#[derive(Clone, Copy)]
struct Step {
    node: &'static Node,
    /// The call site of its parent that lists it.
    site: usize,
    block: Option<Block>,
}

pub struct Serialized {
    pub words: List<u32>,
    pub has_roots: bool,
}

pub fn serialize(snapshot: &Snapshot, version: u64) -> Serialized {
    let (mut out, mut path) = (Encoder::new(List::new(), version), List::new());
    let mut has_roots = false;
    out.section(block::CONTEXTS, |out| {
        snapshot.forest.roots().for_each(|root| has_roots |= write_tree(out, root, &mut path));
    });
    out.section(block::FLAT_PROFILES, |out| snapshot.flat().for_each(|node| write_flat(out, node)));
    let mut words = out.finish();
    words.overflowed |= path.overflowed;
    Serialized { words, has_roots }
}

fn counts(node: &Node) -> impl ExactSizeIterator<Item = u64> {
    node.counters().iter().map(|counter| counter.get())
}

fn write_flat(out: &mut Encoder<List<u32>>, node: &Node) {
    out.flat(node.key().guid, counts(node));
}

/// Writes the nodes that have counts, and their callers, which have none if they were entered
/// before a fork. Returns whether there were any.
fn write_tree(out: &mut Encoder<List<u32>>, root: &Root, path: &mut List<Step>) -> bool {
    let unhandled = || root.unhandled.list.nodes().filter(|node| node.has_counts());
    let mut is_written = false;
    let mut next = Some((root.node(), 0));
    while !path.overflowed {
        let Some((node, site)) = next else {
            let Some(Step { node, site, block }) = path.pop() else { break };
            block.into_iter().for_each(|block| out.end(block));
            next = path.last().and_then(|caller| {
                let sibling = node.next.get().map(|sibling| (sibling, site));
                sibling.or_else(|| first_callee(caller.node, site + 1))
            });
            continue;
        };
        path.push(Step { node, site, block: None });
        if node.has_counts() || path.len() == 1 && unhandled().next().is_some() {
            let begun = path.iter().rposition(|step| step.block.is_some()).map_or(0, |at| at + 1);
            for (depth, Step { node, site, block }) in path.iter_mut().enumerate().skip(begun) {
                let guid = node.key().guid;
                if depth > 0 {
                    *block = Some(out.begin_context(guid, *site as u32, counts(node)));
                } else {
                    *block = Some(out.begin_root(guid, node.entries().get(), counts(node)));
                    out.section(block::UNHANDLED, |out| {
                        unhandled().for_each(|n| write_flat(out, n))
                    });
                }
            }
            is_written = true;
        }
        next = first_callee(node, 0);
    }
    is_written
}

/// The first callee at or after a call site, with its own site.
fn first_callee(caller: &Node, from: usize) -> Option<(&'static Node, usize)> {
    caller.sites().iter().enumerate().skip(from).find_map(|(site, link)| Some((link.get()?, site)))
}
