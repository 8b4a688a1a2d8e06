//! LLVM's `ContextNode`: a header, the counters, then a list of callees for each call site.

use core::iter;

use crate::memory::{Arena, Shared, Word, address_of, at, items_at};

/// What instrumented code says about itself. Two functions can have one GUID and different sizes,
/// so a node is found by both.
#[derive(Clone, Copy, PartialEq)]
pub struct Key {
    pub guid: u64,
    /// The number of counters in the low half, and of call sites in the high.
    pub shape: u64,
}

impl Key {
    #[inline]
    pub fn new(guid: u64, counters: u32, sites: u32) -> Self {
        Self { guid, shape: u64::from(counters) | u64::from(sites) << 32 }
    }

    #[inline]
    pub fn counters(self) -> usize {
        self.shape as u32 as usize
    }

    #[inline]
    pub fn sites(self) -> usize {
        (self.shape >> 32) as usize
    }

    /// The bytes that its node takes.
    #[inline]
    pub fn size(self) -> usize {
        size_of::<Node>() + 8 * (self.counters() + self.sites())
    }
}

#[repr(C)]
pub struct Node {
    guid: Word,
    pub next: Link,
    pub shape: Word,
}

/// The start of a list of nodes.
pub type Link = Shared<Node>;

/// What instrumented code is given: a node's address, plus 1 if its call sites are not followed.
#[repr(transparent)]
pub struct Context(usize);

impl Context {
    /// Counters at `address` whose callees get no contexts.
    #[inline]
    pub fn unfollowed(address: usize) -> Self {
        Self(address | 1)
    }
}

impl Node {
    /// A zeroed node, after `prefix` bytes for the caller.
    #[inline]
    pub fn new(arena: &Arena, key: Key, prefix: usize) -> Option<&'static Self> {
        // SAFETY: the memory is zeroed, and of the size that the key gives.
        let node: &Self = unsafe { at(arena.allocate(prefix + key.size())? + prefix) };
        node.guid.set(key.guid);
        node.shape.set(key.shape);
        Some(node)
    }

    #[inline]
    pub fn key(&self) -> Key {
        Key { guid: self.guid.get(), shape: self.shape.get() }
    }

    #[inline]
    pub fn is(&self, key: Key) -> bool {
        self.guid.get() == key.guid && self.shape.get() == key.shape
    }

    #[inline]
    pub fn counters(&self) -> &'static [Word] {
        // SAFETY: they follow the header.
        unsafe { items_at(address_of(self) + size_of::<Self>(), self.key().counters()) }
    }

    #[inline]
    pub fn sites(&self) -> &'static [Link] {
        let key = self.key();
        // SAFETY: they follow the counters.
        unsafe { items_at(address_of(self) + size_of::<Self>() + 8 * key.counters(), key.sites()) }
    }

    pub fn has_counts(&self) -> bool {
        self.counters().iter().any(|counter| counter.get() > 0)
    }

    /// The first counter, which the compiler leaves to the runtime.
    #[inline]
    pub fn entries(&self) -> &'static Word {
        // SAFETY: every function has this counter.
        unsafe { at(address_of(self) + size_of::<Self>()) }
    }

    /// Counts an entry, whose callees get contexts under this node.
    #[inline]
    pub fn enter(&self) -> Context {
        self.entries().add(1);
        Context(address_of(self))
    }

    /// Counts an entry, whose callees get no contexts.
    #[inline]
    pub fn enter_flat(&self) -> Context {
        Context::unfollowed(self.enter().0)
    }
}

impl Link {
    /// The nodes of the list. Each is yielded before it is read.
    #[inline]
    pub fn nodes(&self) -> impl Iterator<Item = &'static Node> {
        let mut link = self;
        iter::from_fn(move || link.get().inspect(|node| link = &node.next))
    }

    #[inline]
    pub fn find(&self, key: Key) -> Option<&'static Node> {
        self.nodes().find(|node| node.is(key))
    }

    /// Adds a zeroed node. After a race a key may be listed twice, which a snapshot adds up.
    #[inline]
    pub fn insert(&self, arena: &Arena, key: Key, prefix: usize) -> Option<&'static Node> {
        Node::new(arena, key, prefix).inspect(|node| self.prepend(node, &node.next))
    }
}
