//! Weights by call stack, where a stack is a list of functions rather than of addresses.

use std::rc::Rc;

use runahead_binary::{LinkedAddress, Span};
use runahead_recording::{FileOffset, Location, Range, Recording};
use rustc_hash::FxHashMap;

use crate::{FunctionId, Names};

/// Stands in for decoding, in stubs and where a module's file is missing.
const USUAL_INSTRUCTION_BYTES: u64 = 4;

/// What to add up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    /// Nanoseconds of CPU time, where threads were stopped.
    Time,
    /// Executed instructions, in the recording's own scale.
    Instructions,
}

/// An index into [`CallTree`]. A parent's is below its children's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(pub u32);

/// One call stack.
#[derive(Debug, Clone, Copy)]
pub struct Node {
    /// The stack of the caller, and the function that it calls. The two roots have none.
    pub call: Option<(NodeId, FunctionId)>,
    /// The weight of the function's own code.
    pub weight: u64,
}

/// Every stack of a recording, with inlined calls as frames of their own.
pub struct CallTree {
    nodes: Vec<Node>,
    children: FxHashMap<(NodeId, FunctionId), NodeId>,
}

impl CallTree {
    /// Above the stacks that reach their thread's first frame.
    pub const ROOT: NodeId = NodeId(0);
    /// Above those that do not.
    pub const TRUNCATED: NodeId = NodeId(1);

    /// Adds up `weight`.
    pub fn new(recording: &Recording, names: &mut Names, weight: Weight) -> Self {
        let roots = vec![Node { call: None, weight: 0 }; 2];
        let mut tree = Self { nodes: roots, children: FxHashMap::default() };
        let mut by_context = vec![Self::ROOT, Self::TRUNCATED];
        for (_, parent, frame) in recording.contexts.iter() {
            // The return address may be in the next line, inlined call or function.
            let offset = FileOffset(frame.after_call.offset.0.saturating_sub(1));
            let caller = names.at(Location { offset, ..frame.after_call });
            by_context.push(tree.add(by_context[parent.0 as usize], &caller, 0));
        }
        match weight {
            Weight::Time => {
                for (context, location, time) in recording.time.iter() {
                    tree.add(by_context[context.0 as usize], &names.at(location), time);
                }
            }
            Weight::Instructions => {
                let mut by_range = FxHashMap::default();
                for (context, range, count) in recording.ranges.iter() {
                    let parts = by_range.entry(range).or_insert_with(|| parts_of(range, names));
                    for (functions, instructions) in parts.iter() {
                        let weight = count.saturating_mul(*instructions);
                        tree.add(by_context[context.0 as usize], functions, weight);
                    }
                }
            }
        }
        tree
    }

    /// Every node, by id.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    fn add(&mut self, mut id: NodeId, functions: &[FunctionId], weight: u64) -> NodeId {
        for &function in functions {
            id = *self.children.entry((id, function)).or_insert_with_key(|&call| {
                self.nodes.push(Node { call: Some(call), weight: 0 });
                NodeId(self.nodes.len() as u32 - 1)
            });
        }
        let node = &mut self.nodes[id.0 as usize];
        node.weight = node.weight.saturating_add(weight);
        id
    }
}

/// The runs of instructions in `range` that share their functions, each with its length.
fn parts_of(range: Range, names: &mut Names) -> Vec<(Rc<[FunctionId]>, u64)> {
    let Range { module, first, last } = range;
    let bytes = last.0.saturating_sub(first.0);
    let mut parts: Vec<(Rc<[FunctionId]>, u64)> = Vec::new();
    if let Some(binary) = names.binaries().get(module)
        && let Some(start) = binary.layout().address_of(first)
    {
        let end = LinkedAddress(start.0.saturating_add(bytes).saturating_add(1));
        for instruction in binary.code().within(Span { start, end }) {
            let offset = FileOffset(first.0 + (instruction.address.0 - start.0));
            let functions = names.at(Location { module, offset });
            match parts.last_mut() {
                Some(part) if part.0 == functions => part.1 += 1,
                _ => parts.push((functions, 1)),
            }
        }
    }
    if parts.is_empty() {
        let functions = names.at(Location { module, offset: first });
        parts.push((functions, 1 + bytes / USUAL_INSTRUCTION_BYTES));
    }
    parts
}
