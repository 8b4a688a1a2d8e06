//! The tree of calling contexts, with the samples of each.

use std::mem;

use runahead_profile::{
    Attributes, Context, Frame, Location, Name, Names, Profile, Samples, Summary,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::paths::{PathId, Paths};

pub(super) type NodeId = usize;
pub(super) type RecordId = usize;

/// The parent of the functions' own nodes.
pub(super) const ROOT: NodeId = 0;

/// A function, as called from its parent.
struct Node {
    parent: NodeId,
    /// The callee, and the call's place in the parent. The root has none.
    call: Option<Frame>,
    record: Option<RecordId>,
    /// Sorted by [`sibling_rank`].
    children: SmallVec<[(u64, NodeId); 1]>,
}

/// Samples, which outlive their node when contexts are merged.
pub(super) struct Record {
    pub samples: Samples,
    /// The pre-inliner keeps it under its caller.
    pub inlined: bool,
    /// `None` once it has been added to another record.
    pub node: Option<NodeId>,
    /// The [`Tree::blanks`] that it is still to receive, sorted.
    blanks: SmallVec<[u32; 4]>,
}

pub(super) struct Tree {
    pub names: Names,
    pub records: Vec<Record>,
    nodes: Vec<Node>,
    guids: FxHashMap<Name, u64>,
    /// Lines with a count of 0. They outnumber all others, so records get them only after merging.
    pub blanks: Vec<Samples>,
}

/// LLVM's order of the calls that one function makes. Ties in the pre-inliner follow it.
pub(super) fn sibling_rank(guid: u64, site: Location) -> u64 {
    let site = u64::from(site.discriminator) << 32 | u64::from(site.offset);
    guid.wrapping_add(site.wrapping_mul(33))
}

impl Tree {
    pub fn new(names: Names) -> Self {
        let root = Node { parent: ROOT, call: None, record: None, children: SmallVec::new() };
        let (records, guids, blanks) = Default::default();
        Self { names, records, nodes: vec![root], guids, blanks }
    }

    /// Growing holds two copies for a moment, whereas room that is never used costs no memory.
    pub fn reserve(&mut self, contexts: usize) {
        self.nodes.reserve(contexts);
        self.records.reserve(contexts);
    }

    pub fn from_profile(mut profile: Profile) -> Self {
        let mut tree = Self::new(mem::take(&mut profile.names));
        for (context, samples) in profile.take_functions() {
            let (mut node, mut site) = (ROOT, Location::default());
            for frame in context.frames() {
                (node, site) = (tree.child(node, site, frame.name), frame.location);
            }
            *tree.samples_mut(node) = samples;
        }
        tree
    }

    pub fn guid(&mut self, name: Name) -> u64 {
        *self.guids.entry(name).or_insert_with(|| self.names.guid(name))
    }

    /// Where the child for `call` is among its siblings, or else where it belongs and its rank.
    fn search(&mut self, parent: NodeId, call: Frame) -> Result<usize, (usize, u64)> {
        let rank = sibling_rank(self.guid(call.name), call.location);
        let found = self.nodes[parent].children.binary_search_by(|&(other, child)| {
            other.cmp(&rank).then_with(|| self.call(child).cmp(&call))
        });
        found.map_err(|at| (at, rank))
    }

    /// The child for `call`. If there is none, `orphan` becomes it.
    fn child_or_adopt(&mut self, parent: NodeId, call: Frame, orphan: NodeId) -> NodeId {
        match self.search(parent, call) {
            Ok(at) => self.nodes[parent].children[at].1,
            Err((at, rank)) => {
                self.nodes[parent].children.insert(at, (rank, orphan));
                orphan
            }
        }
    }

    /// The node of `name` as called from `site` in `parent`, which is added if it is new.
    pub fn child(&mut self, parent: NodeId, site: Location, name: Name) -> NodeId {
        let call = Frame { name, location: site };
        let child = self.child_or_adopt(parent, call, self.nodes.len());
        if child == self.nodes.len() {
            self.nodes.push(Node {
                parent,
                call: Some(call),
                record: None,
                children: SmallVec::new(),
            });
        }
        child
    }

    /// The node of `name` as called through `callers`. `known` remembers the way, for one `paths`.
    pub fn node(
        &mut self,
        paths: &Paths<Frame>,
        known: &mut Vec<Option<(NodeId, Location)>>,
        callers: PathId,
        name: Name,
    ) -> NodeId {
        let (caller, site) =
            paths.fold(known, callers, (ROOT, Location::default()), |(node, site), frame| {
                (self.child(node, site, frame.name), frame.location)
            });
        self.child(caller, site, name)
    }

    /// The function of `node`, and the place in its parent that calls it.
    pub fn call(&self, node: NodeId) -> Frame {
        self.nodes[node].call.expect("the root is no call")
    }

    pub fn parent(&self, node: NodeId) -> NodeId {
        self.nodes[node].parent
    }

    pub fn children(&self, node: NodeId) -> impl DoubleEndedIterator<Item = NodeId> {
        self.nodes[node].children.iter().map(|child| child.1)
    }

    /// The calls that lead to `node`, innermost first.
    pub fn calls(&self, node: NodeId) -> impl Iterator<Item = Frame> {
        let outwards = std::iter::successors(Some(node), |&node| Some(self.parent(node)));
        outwards.map_while(|node| self.nodes[node].call)
    }

    /// Every node but the root, level by level.
    pub fn breadth_first(&self) -> Vec<NodeId> {
        let mut order: Vec<_> = self.children(ROOT).collect();
        let mut next = 0;
        while let Some(&node) = order.get(next) {
            order.extend(self.children(node));
            next += 1;
        }
        order
    }

    pub fn functions(&self) -> FxHashSet<Name> {
        self.nodes.iter().filter_map(|node| Some(node.call?.name)).collect()
    }

    pub fn record(&self, node: NodeId) -> Option<RecordId> {
        self.nodes[node].record
    }

    pub fn samples(&self, node: NodeId) -> Option<&Samples> {
        self.record(node).map(|record| &self.records[record].samples)
    }

    fn record_mut(&mut self, node: NodeId) -> &mut Record {
        let record = *self.nodes[node].record.get_or_insert_with(|| {
            let (samples, blanks) = Default::default();
            self.records.push(Record { samples, inlined: false, node: Some(node), blanks });
            self.records.len() - 1
        });
        &mut self.records[record]
    }

    /// The samples of `node`, starting empty.
    pub fn samples_mut(&mut self, node: NodeId) -> &mut Samples {
        &mut self.record_mut(node).samples
    }

    /// Promises `node` the lines of `self.blanks[blank]`.
    pub fn add_blanks(&mut self, node: NodeId, blank: u32) {
        // The estimate of a function's entries reads its first line, so that one cannot wait.
        let first = self.blanks[blank as usize].lines().first().map(|line| line.location);
        let record = self.record_mut(node);
        if let (Err(at), Some(first)) = (record.blanks.binary_search(&blank), first) {
            record.blanks.insert(at, blank);
            record.samples.count_mut(first);
        }
    }

    /// Gives a record the lines that it was promised.
    pub fn settle(&mut self, record: RecordId) -> &mut Samples {
        let record = &mut self.records[record];
        for blank in mem::take(&mut record.blanks) {
            record.samples.merge(self.blanks[blank as usize].clone());
        }
        &mut record.samples
    }

    /// How often the parent of `node` called it, by the better of two witnesses.
    pub fn call_count(&self, node: NodeId) -> Option<u64> {
        let (caller, callee) = (self.samples(self.parent(node))?, self.samples(node)?);
        let Frame { name, location } = self.call(node);
        let seen = caller.targets_at(location).iter().find(|target| target.name == name);
        Some(callee.entry_estimate(true).max(seen.map_or(0, |target| target.count)))
    }

    /// Moves `node` and all below it to the top level, merging with what is there.
    pub fn promote(&mut self, node: NodeId) {
        let (parent, call) = (self.parent(node), self.call(node));
        if let Ok(at) = self.search(parent, call) {
            self.nodes[parent].children.remove(at);
        }
        self.nodes[node].call = Some(Frame { location: Location::default(), ..call });
        let mut moves = vec![(node, ROOT)];
        while let Some((from, parent)) = moves.pop() {
            let to = self.child_or_adopt(parent, self.call(from), from);
            self.nodes[from].parent = parent;
            if to != from {
                self.merge_record(from, to);
                moves.extend(
                    mem::take(&mut self.nodes[from].children).iter().map(|child| (child.1, to)),
                );
            }
        }
    }

    fn merge_record(&mut self, from: NodeId, to: NodeId) {
        let Some(source) = self.nodes[from].record.take() else { return };
        let target = *self.nodes[to].record.get_or_insert(source);
        let Ok([source, target]) = self.records.get_disjoint_mut([source, target]) else {
            self.records[source].node = Some(to);
            return;
        };
        source.node = None;
        source.samples.attributes &= Attributes::SHOULD_BE_INLINED;
        target.samples.merge(mem::take(&mut source.samples));
        for blank in mem::take(&mut source.blanks) {
            if let Err(at) = target.blanks.binary_search(&blank) {
                target.blanks.insert(at, blank);
            }
        }
    }

    pub fn remove_record(&mut self, node: NodeId) {
        self.nodes[node].record = None;
    }

    /// The distribution of counts, with each function's contexts added up.
    pub fn summary(&self) -> Summary {
        let mut functions = Profile::default();
        for record in &self.records {
            let Some(node) = record.node else { continue };
            let sum = functions.function_mut(self.call(node).name);
            record.samples.lines().iter().for_each(|line| sum.add_count(line.location, line.count));
        }
        functions.summary()
    }

    pub fn into_profile(mut self) -> Profile {
        let mut profile = Profile::default();
        for node in self.breadth_first() {
            let Some(record) = self.record(node) else { continue };
            let sites = self.calls(node).map(|call| call.location);
            let callers = self.calls(node).skip(1).zip(sites);
            let mut callers: Box<[_]> =
                callers.map(|(caller, location)| Frame { location, ..caller }).collect();
            callers.reverse();
            let context = Context { callers, name: self.call(node).name };
            *profile.function_mut(context) = mem::take(self.settle(record));
        }
        profile.names = self.names;
        profile
    }
}
