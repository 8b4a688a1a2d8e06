//! A function's machine blocks, and which of them can run in one pass through it.

use runahead_binary::{Code, Flow, Instruction, LinkedAddress};

use crate::counts::Branch;

/// With more executed blocks than this, the square of their number is too much to keep.
const MAX_EXECUTED: usize = 1 << 14;

pub(super) struct Graph {
    /// The first instruction of each block, in order.
    starts: Vec<LinkedAddress>,
    successors: Vec<Vec<usize>>,
}

impl Graph {
    /// `instructions` and `taken` are sorted. Only `taken` knows where computed jumps lead.
    pub fn new(code: &Code, instructions: &[Instruction], taken: &[(Branch, u64)]) -> Self {
        let is_inside =
            |to: &LinkedAddress| instructions.binary_search_by_key(to, |one| one.address).is_ok();
        let (mut jumps, mut computed) = (Vec::new(), Vec::new());
        for &instruction in instructions {
            let from = instruction.address;
            match instruction.flow {
                Flow::Jump | Flow::ConditionalJump => {
                    jumps.extend(code.target(instruction).map(|to| (to, from)))
                }
                Flow::IndirectJump => {
                    let rest = &taken[taken.partition_point(|(branch, _)| branch.from < from)..];
                    let own = rest.iter().take_while(|(branch, _)| branch.from == from);
                    computed.extend(own.map(|(branch, _)| (branch.to, from)));
                }
                _ => {}
            }
        }
        let mut starts: Vec<_> =
            jumps.iter().chain(&computed).map(|jump| jump.0).filter(is_inside).collect();
        starts.extend(instructions.first().map(|first| first.address));
        let ends_block = |pair: &&[Instruction]| {
            !matches!(pair[0].flow, Flow::Next | Flow::Call | Flow::IndirectCall)
                || pair[0].end() != pair[1].address
        };
        starts.extend(instructions.windows(2).filter(ends_block).map(|pair| pair[1].address));
        starts.sort_unstable();
        starts.dedup();

        // A target that several computed jumps share is an interpreter's handler: it starts a pass.
        computed.sort_unstable();
        let switches = computed.chunk_by(|a, b| a.0 == b.0).filter(|sources| sources.len() == 1);
        jumps.extend(switches.flatten());
        let falls = |pair: &&[Instruction]| {
            !matches!(pair[0].flow, Flow::Jump | Flow::IndirectJump | Flow::Return)
                && pair[0].end() == pair[1].address
                && starts.binary_search(&pair[1].address).is_ok()
        };
        jumps.extend(
            instructions.windows(2).filter(falls).map(|pair| (pair[1].address, pair[0].address)),
        );

        let mut graph = Self { successors: vec![Vec::new(); starts.len()], starts };
        for (to, from) in jumps.into_iter().filter(|jump| is_inside(&jump.0)) {
            let (from, to) = (graph.block_of(from), graph.block_of(to));
            graph.successors[from].push(to);
        }
        graph
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn block_of(&self, address: LinkedAddress) -> usize {
        self.starts.partition_point(|start| *start <= address) - 1
    }

    /// Children before parents, so that only an edge that closes a loop leads to a later block.
    fn post_order(&self, counts: &[u64]) -> Vec<usize> {
        let mut roots: Vec<_> = (0..self.len()).collect();
        // The entry comes first. A block that nothing is known to reach may head a loop.
        roots[1..].sort_by_key(|&block| std::cmp::Reverse(counts[block]));
        let (mut order, mut seen) = (Vec::new(), vec![false; self.len()]);
        let mut path = Vec::new();
        for root in roots {
            if !std::mem::replace(&mut seen[root], true) {
                path.push((root, self.successors[root].iter()));
            }
            while let Some((block, successors)) = path.last_mut() {
                match successors.find(|&&next| !std::mem::replace(&mut seen[next], true)) {
                    Some(&next) => path.push((next, self.successors[next].iter())),
                    None => {
                        order.push(*block);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    /// Which executed blocks lead to which, without going round a loop.
    pub fn paths(&self, counts: &[u64]) -> Paths {
        let executed: Vec<_> =
            self.post_order(counts).into_iter().filter(|&block| counts[block] > 0).collect();
        let mut paths = Paths { ranks: vec![None; self.len()], reached: Vec::new() };
        if executed.len() > MAX_EXECUTED {
            return paths;
        }
        for (rank, block) in executed.into_iter().enumerate() {
            let mut reached = vec![0_u64; rank / 64 + 1];
            reached[rank / 64] |= 1 << (rank % 64);
            for next in self.successors[block].iter().filter_map(|&next| paths.ranks[next]) {
                reached.iter_mut().zip(&paths.reached[next]).for_each(|(word, more)| *word |= more);
            }
            paths.ranks[block] = Some(rank);
            paths.reached.push(reached);
        }
        paths
    }
}

pub(super) struct Paths {
    /// Of each executed block, in post-order.
    ranks: Vec<Option<usize>>,
    /// By rank: a bit for each lower rank that it leads to.
    reached: Vec<Vec<u64>>,
}

impl Paths {
    /// Whether one pass is known to run at most one of two blocks.
    pub fn are_alternatives(&self, a: usize, b: usize) -> bool {
        self.ranks[a].zip(self.ranks[b]).is_some_and(|(a, b)| {
            let (low, high) = (a.min(b), a.max(b));
            self.reached[high][low / 64] >> (low % 64) & 1 == 0
        })
    }
}

#[cfg(test)]
impl Graph {
    pub fn from_successors(successors: &[&[usize]]) -> Self {
        let starts = (0..successors.len() as u64).map(LinkedAddress).collect();
        Self { starts, successors: successors.iter().map(|next| next.to_vec()).collect() }
    }
}
