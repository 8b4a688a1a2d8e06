//! A list of nodes with an index by GUID.

use core::sync::atomic::Ordering::Relaxed;

use crate::memory::{Arena, Shared, Word, address_of, at, items_at};
use crate::node::{Key, Link, Node};

const FIRST_BUCKETS: usize = 16;

/// An open hash table, whose buckets follow it. A GUID is a hash already.
struct Index {
    mask: Word,
}

impl Index {
    fn new(arena: &Arena, buckets: usize) -> Option<&'static Self> {
        // SAFETY: the memory is zeroed.
        let index: &Self = unsafe { at(arena.allocate(size_of::<Self>() + 8 * buckets)?) };
        index.mask.set(buckets as u64 - 1);
        Some(index)
    }

    #[inline]
    fn start(&self) -> usize {
        address_of(self) + size_of::<Self>()
    }

    #[inline]
    fn buckets(&self) -> &'static [Link] {
        // SAFETY: they follow the header.
        unsafe { items_at(self.start(), self.mask.get() as usize + 1) }
    }

    /// Every bucket, starting with the one that `guid` belongs in.
    #[inline]
    fn probe(&self, guid: u64) -> impl Iterator<Item = &'static Link> {
        let buckets = self.buckets();
        (0..buckets.len())
            .map(move |step| &buckets[(guid as usize).wrapping_add(step) & (buckets.len() - 1)])
    }

    fn add(&self, node: &'static Node) {
        self.probe(node.key().guid)
            .any(|bucket| bucket.get().is_none() && bucket.replace(None, node));
    }
}

/// A race can leave a node out of the index, but never out of the list.
pub struct Table {
    index: Shared<Index>,
    pub list: Link,
    length: Word,
}

impl Table {
    /// The node in the first bucket for `key`, where most are.
    #[inline]
    pub fn find_quickly(&self, key: Key) -> Option<&'static Node> {
        let index = self.index.get()?;
        // SAFETY: the mask keeps it within the buckets.
        let bucket: &Link =
            unsafe { at(index.start() + 8 * (key.guid & index.mask.get()) as usize) };
        bucket.get().filter(|node| node.is(key))
    }

    /// The nodes that may have this GUID.
    #[inline]
    fn candidates(&self, guid: u64) -> impl Iterator<Item = &'static Node> {
        self.index.get().into_iter().flat_map(move |index| index.probe(guid)).map_while(Link::get)
    }

    pub fn find_guid(&self, guid: u64) -> Option<&'static Node> {
        self.candidates(guid).find(|node| node.key().guid == guid)
    }

    #[inline]
    pub fn find_or_insert(&self, arena: &Arena, key: Key, prefix: usize) -> Option<&'static Node> {
        self.candidates(key.guid)
            .find(|node| node.is(key))
            .or_else(|| self.insert(arena, key, prefix))
    }

    #[cold]
    pub fn insert(&self, arena: &Arena, key: Key, prefix: usize) -> Option<&'static Node> {
        // A sparse index keeps most nodes in their first bucket.
        let wanted = 8 * (self.length.0.fetch_add(1, Relaxed) as usize + 1);
        let index = match self.index.get().filter(|index| index.buckets().len() >= wanted) {
            Some(index) => index,
            None => {
                let larger = Index::new(arena, wanted.next_power_of_two().max(FIRST_BUCKETS))?;
                self.list.nodes().for_each(|node| larger.add(node));
                self.index.set(Some(larger));
                larger
            }
        };
        self.list.insert(arena, key, prefix).inspect(|node| index.add(node))
    }

    pub fn clear(&self) {
        self.index.set(None);
        self.list.set(None);
        self.length.set(0);
    }
}
