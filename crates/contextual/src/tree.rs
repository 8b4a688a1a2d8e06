//! A tree of calling contexts, kept as a list in the order in which it is printed.

use std::cmp::{Ordering, Reverse};
use std::iter;
use std::ops::Range;

use crate::{Guid, Place, ReadError};

/// One more than the greatest index of a call site. YAML spends a line on each index.
const MAX_SITES: u64 = 1 << 20;

/// One function, as reached by one chain of calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Context<'a> {
    /// The function.
    pub guid: Guid,
    /// The number of callers. The caller is the nearest earlier context with one fewer.
    pub depth: u32,
    /// Which of the caller's call sites called it; 0 for the root.
    pub site: u32,
    /// The number of entries, then the counts of the edges that the compiler chose.
    pub counters: &'a [u64],
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Node {
    guid: Guid,
    depth: u32,
    site: u32,
    counters: Range<usize>,
}

/// A root and the contexts under it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tree {
    nodes: Vec<Node>,
    counters: Vec<u64>,
}

impl Tree {
    /// The contexts, each followed by its callees in the order of call site and then GUID.
    pub fn contexts(&self) -> impl ExactSizeIterator<Item = Context<'_>> + DoubleEndedIterator {
        self.nodes.iter().map(|node| Context {
            guid: node.guid,
            depth: node.depth,
            site: node.site,
            counters: &self.counters[node.counters.clone()],
        })
    }

    /// The context of the root itself.
    pub fn root(&self) -> Context<'_> {
        self.contexts().next().expect("a tree has a root")
    }

    /// Appends a context that is next in order, and returns its counters.
    pub(crate) fn push(&mut self, Context { guid, depth, site, counters }: Context) -> &mut [u64] {
        let start = self.counters.len();
        self.counters.extend_from_slice(counters);
        self.nodes.push(Node { guid, depth, site, counters: start..self.counters.len() });
        &mut self.counters[start..]
    }

    /// The tree without the subtrees in which nothing was counted, unless that is all of it.
    pub(crate) fn pruned(&self) -> Option<Self> {
        let mut kept: Vec<Context> = Vec::new();
        for context in self.contexts().rev() {
            let calls_kept = kept.last().is_some_and(|next| next.depth > context.depth);
            if calls_kept || context.counters.iter().any(|&count| count > 0) {
                kept.push(context);
            }
        }
        let mut tree = Self::default();
        for &context in kept.iter().rev() {
            tree.push(context);
        }
        (!kept.is_empty()).then_some(tree)
    }
}

/// The contexts of two trees of one root, in order, with those that are in both side by side.
pub(crate) fn align<'a>(
    trees: [Option<&'a Tree>; 2],
) -> impl Iterator<Item = [Option<Context<'a>>; 2]> {
    let [mut a, mut b] = trees.map(|tree| tree.into_iter().flat_map(Tree::contexts).peekable());
    // The deeper of two comes first, so two of one depth have the same caller.
    let key = |context: &Context| (Reverse(context.depth), context.site, context.guid);
    iter::from_fn(move || {
        let order = match (a.peek(), b.peek()) {
            (Some(a), Some(b)) => key(a).cmp(&key(b)),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => return None,
        };
        Some([a.next_if(|_| order.is_le()), b.next_if(|_| order.is_ge())])
    })
}

/// A context as a file gives it.
pub(crate) struct Draft {
    pub guid: Guid,
    pub site: u64,
    /// A range of [`Builder::counters`].
    pub counters: Range<usize>,
    pub place: Place,
}

/// Puts a tree in order. It takes each context after its callees, since a file may give a
/// context's own fields last.
#[derive(Default)]
pub(crate) struct Builder {
    pub counters: Vec<u64>,
    /// Contexts whose caller is still open, each with its callees in `closed`.
    open: Vec<(Draft, Range<usize>)>,
    closed: Vec<(Draft, Range<usize>)>,
}

impl Builder {
    /// What to pass to [`Self::add`] for a context whose callees are about to be added.
    pub fn mark(&self) -> usize {
        self.open.len()
    }

    /// Adds the caller of all that were added since `mark`.
    pub fn add(&mut self, draft: Draft, mark: usize) -> Result<(), ReadError> {
        if draft.site >= MAX_SITES {
            let cause = format!("call site {} is past the limit of {MAX_SITES}", draft.site);
            return Err(draft.place.error(cause));
        }
        let key = |(callee, _): &(Draft, _)| (callee.site, callee.guid);
        let callees = &mut self.open[mark..];
        callees.sort_by_key(key);
        if let Some([_, (again, _)]) = callees.windows(2).find(|two| key(&two[0]) == key(&two[1])) {
            let Draft { guid, site, .. } = again;
            return Err(again.place.error(format!("call site {site} lists function {guid} twice")));
        }
        let start = self.closed.len();
        self.closed.extend(self.open.drain(mark..));
        self.open.push((draft, start..self.closed.len()));
        Ok(())
    }

    /// The tree under the context that was added last.
    pub fn finish(self) -> Tree {
        let mut tree = Tree {
            nodes: Vec::with_capacity(self.closed.len() + 1),
            counters: Vec::with_capacity(self.counters.len()),
        };
        let mut path = vec![self.open.iter()];
        while let Some(siblings) = path.last_mut() {
            let Some((draft, callees)) = siblings.next() else {
                path.pop();
                continue;
            };
            tree.push(Context {
                guid: draft.guid,
                depth: path.len() as u32 - 1,
                site: draft.site as u32,
                counters: &self.counters[draft.counters.clone()],
            });
            path.push(self.closed[callees.clone()].iter());
        }
        tree
    }
}
