//! The counters of one thread, or a sum of them.

use core::ptr::NonNull;

use crate::memory::{Arena, Shared, Word, address_of, at};
use crate::node::{Key, Node};
use crate::table::Table;

/// What a root has besides its tree. It lies just before the root's node.
pub struct Root {
    /// The functions that ran under it without a known call site.
    pub unhandled: Table,
    /// While it runs: the root that called it.
    pub outer: Shared<Root>,
    /// While it runs: how often it is on the stack.
    pub depth: Word,
    /// While it runs: the stack pointer of its outermost activation.
    pub stack: Word,
}

impl Root {
    pub fn node(&self) -> &'static Node {
        // SAFETY: roots are made only by `Forest::root`.
        unsafe { at(address_of(self) + size_of::<Self>()) }
    }

    fn before(node: &Node) -> &'static Self {
        // SAFETY: this module passes only the nodes of `Forest::roots`.
        unsafe { at(address_of(node) - size_of::<Self>()) }
    }
}

pub struct Forest {
    /// The functions that ran outside every root.
    pub flat: Table,
    /// Their nodes, kept apart so that an address tells whether its function is under a root.
    pub flat_arena: Arena,
    pub arena: Arena,
    /// Only [`Self::root`] may add to this.
    pub roots: Table,
}

impl Forest {
    #[inline]
    pub fn root(&self, key: Key) -> Option<&'static Root> {
        let found = self.roots.find_quickly(key);
        let insert = || self.roots.find_or_insert(&self.arena, key, size_of::<Root>());
        found.or_else(insert).map(Root::before)
    }

    pub fn find_root(&self, guid: u64) -> Option<&'static Root> {
        self.roots.find_guid(guid).map(Root::before)
    }

    pub fn roots(&self) -> impl Iterator<Item = &'static Root> {
        self.roots.list.nodes().map(Root::before)
    }

    #[inline]
    pub fn holds(&self, address: usize, size: usize) -> bool {
        self.arena.holds(address, size) || self.flat_arena.holds(address, size)
    }

    /// # Safety
    /// As for [`Arena::clear`].
    pub unsafe fn clear(&self, release: unsafe fn(NonNull<u8>, usize)) {
        self.roots.clear();
        self.flat.clear();
        // SAFETY: the caller's duty.
        unsafe {
            self.arena.clear(release);
            self.flat_arena.clear(release);
        }
    }
}
