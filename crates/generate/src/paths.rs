//! Lists of callers that share their outer parts, and their shortening.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// A list in [`Paths`]. A parent's id is below its children's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct PathId(pub u32);

impl PathId {
    pub const EMPTY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A trie of callers, outermost first.
#[derive(Debug, Clone)]
pub(crate) struct Paths<T> {
    nodes: Vec<(PathId, T)>,
    ids: FxHashMap<(PathId, T), PathId>,
}

impl<T> Default for Paths<T> {
    fn default() -> Self {
        Self { nodes: Vec::new(), ids: FxHashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> Paths<T> {
    #[inline]
    pub fn child(&mut self, parent: PathId, caller: T) -> PathId {
        *self.ids.entry((parent, caller)).or_insert_with(|| {
            self.nodes.push((parent, caller));
            PathId(self.nodes.len() as u32)
        })
    }

    pub fn extend(&mut self, path: PathId, callers: impl IntoIterator<Item = T>) -> PathId {
        callers.into_iter().fold(path, |path, caller| self.child(path, caller))
    }

    /// The list that adds `caller` to `parent`, if it is known.
    #[inline]
    pub fn find(&self, parent: PathId, caller: T) -> Option<PathId> {
        self.ids.get(&(parent, caller)).copied()
    }

    /// Folds the callers of `path`, outermost first. `known` keeps the value of each list on the
    /// way, so that lists share the work for their outer parts.
    pub fn fold<V: Copy>(
        &self,
        known: &mut Vec<Option<V>>,
        mut path: PathId,
        empty: V,
        mut step: impl FnMut(V, T) -> V,
    ) -> V {
        known.resize(self.id_limit(), None);
        let mut missing = Vec::new();
        while let (None, Some((outer, caller))) = (known[path.index()], self.split(path)) {
            missing.push((path, caller));
            path = outer;
        }
        let start = known[path.index()].unwrap_or(empty);
        missing
            .into_iter()
            .rev()
            .fold(start, |value, (path, caller)| *known[path.index()].insert(step(value, caller)))
    }

    /// The list without its innermost caller, and that caller.
    #[inline]
    pub fn split(&self, path: PathId) -> Option<(PathId, T)> {
        self.nodes.get(path.index().wrapping_sub(1)).copied()
    }

    /// The callers, outermost first.
    pub fn to_vec(&self, path: PathId) -> Vec<T> {
        let links = std::iter::successors(self.split(path), |link| self.split(link.0));
        let mut callers: Vec<_> = links.map(|link| link.1).collect();
        callers.reverse();
        callers
    }

    /// One more than the greatest id.
    pub fn id_limit(&self) -> usize {
        self.nodes.len() + 1
    }
}

/// Compresses recursion in the lists of one [`Paths`], then keeps their innermost callers.
#[derive(Debug)]
pub(crate) struct Shortener {
    max_width: usize,
    max_depth: usize,
    known: Vec<Known>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Known {
    /// A Bloom filter of the callers. It is full if one of them may occur twice.
    callers: [u64; 4],
    depth: u32,
    shortened: Option<PathId>,
}

const MAY_REPEAT: [u64; 4] = [u64::MAX; 4];

impl Shortener {
    pub fn new(max_width: Option<usize>, max_depth: Option<usize>) -> Self {
        let [max_width, max_depth] = [max_width, max_depth].map(|max| max.unwrap_or(usize::MAX));
        Self { max_width, max_depth, known: vec![Known::default()] }
    }

    pub fn shorten<T: Copy + Eq + Hash>(&mut self, paths: &mut Paths<T>, path: PathId) -> PathId {
        while self.known.len() <= path.index() {
            let (parent, caller) = paths.nodes[self.known.len() - 1];
            let Known { mut callers, depth, .. } = self.known[parent.index()];
            let (hash, before) = (FxBuildHasher.hash_one(caller), callers);
            for (word, shift) in callers.iter_mut().zip([0, 6, 12, 18]) {
                *word |= 1 << (hash >> shift & 63);
            }
            let callers = if callers == before { MAY_REPEAT } else { callers };
            self.known.push(Known { callers, depth: depth + 1, shortened: None });
        }
        let known = &mut self.known[path.index()];
        if known.callers != MAY_REPEAT && known.depth as usize <= self.max_depth {
            return path;
        }
        *known.shortened.get_or_insert_with(|| {
            let mut callers = paths.to_vec(path);
            compress_recursion(&mut callers, self.max_width);
            let kept = &callers[callers.len().saturating_sub(self.max_depth)..];
            match kept.len() == known.depth as usize {
                true => path,
                false => paths.extend(PathId::EMPTY, kept.iter().copied()),
            }
        })
    }
}

/// Drops each run of callers that repeats the run before it, narrowest runs first.
fn compress_recursion<T: Copy + Eq>(callers: &mut Vec<T>, max_width: usize) {
    let mut width = 1;
    while width <= max_width.min(callers.len() / 2) {
        // A repeat spans `width` places that equal the one `width` later, so it holds a multiple.
        if (0..callers.len() - width).step_by(width).any(|at| callers[at] == callers[at + width]) {
            let (mut kept, mut next) = (width, width);
            while next < callers.len() {
                if callers[next..].starts_with(&callers[kept - width..kept]) {
                    next += width;
                } else {
                    callers[kept] = callers[next];
                    (kept, next) = (kept + 1, next + 1);
                }
            }
            callers.truncate(kept);
        }
        width += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn plainly(mut callers: Vec<u8>, max_width: usize, max_depth: usize) -> Vec<u8> {
        for width in 1..=max_width {
            let (mut kept, mut rest) = (Vec::new(), &callers[..]);
            while let Some(&first) = rest.first() {
                let repeats = rest.get(..width).is_some_and(|run| kept.ends_with(run));
                kept.extend((!repeats).then_some(first));
                rest = &rest[if repeats { width } else { 1 }..];
            }
            callers = kept;
        }
        callers.split_off(callers.len().saturating_sub(max_depth))
    }

    proptest! {
        #[test]
        fn the_shortcuts_change_nothing(
            lists in prop::collection::vec(prop::collection::vec(0..3u8, 0..30), 1..6),
            max_width in 0..20usize,
            max_depth in 0..30usize,
        ) {
            let mut paths = Paths::default();
            let mut shortener = Shortener::new(Some(max_width), Some(max_depth));
            for list in lists {
                let path = paths.extend(PathId::EMPTY, list.iter().copied());
                let short = shortener.shorten(&mut paths, path);
                prop_assert_eq!(paths.to_vec(short), plainly(list, max_width, max_depth));
            }
        }
    }

    #[test]
    fn mutual_recursion_keeps_one_round() {
        let mut callers = b"mabbcabcabcx".to_vec();
        compress_recursion(&mut callers, usize::MAX);
        assert_eq!(callers, b"mabcx");
    }
}
