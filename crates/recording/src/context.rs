//! The tree of calling contexts.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::Location;

/// A node of [`Contexts`]: a list of callers. A parent's id is below its children's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContextId(pub u32);

impl ContextId {
    /// No callers: this is the thread's first frame.
    pub const ROOT: Self = Self(0);
    /// The callers are not known.
    pub const TRUNCATED: Self = Self(1);
}

/// How many contexts every tree starts with.
pub(crate) const ROOTS: u32 = 2;

/// One caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Frame {
    /// The end of the call instruction, which is its return address.
    pub after_call: Location,
    /// The caller left by a jump, so it has no frame on the real stack.
    pub tail_call: bool,
}

/// Lists of callers, sharing their outer parts.
#[derive(Debug, Clone, Default)]
pub struct Contexts(IndexSet<(ContextId, Frame), FxBuildHasher>);

impl Contexts {
    /// The context of a function that `frame`, itself in context `parent`, called.
    #[inline]
    pub fn child(&mut self, parent: ContextId, frame: Frame) -> ContextId {
        ContextId(self.0.insert_full((parent, frame)).0 as u32 + ROOTS)
    }

    /// The innermost caller and its own context, or `None` at a root.
    #[inline]
    pub fn split(&self, context: ContextId) -> Option<(ContextId, Frame)> {
        self.0.get_index(context.0.checked_sub(ROOTS)? as usize).copied()
    }

    /// The callers, innermost first.
    pub fn frames(&self, context: ContextId) -> impl Iterator<Item = Frame> + '_ {
        std::iter::successors(self.split(context), |&(parent, _)| self.split(parent))
            .map(|(_, frame)| frame)
    }

    /// One more than the greatest id.
    pub fn id_limit(&self) -> usize {
        self.0.len() + ROOTS as usize
    }

    /// Every context but the roots, with its parent and innermost caller. Parents come first.
    pub fn iter(&self) -> impl Iterator<Item = (ContextId, ContextId, Frame)> + '_ {
        (ROOTS..).zip(&self.0).map(|(id, &(parent, frame))| (ContextId(id), parent, frame))
    }
}
