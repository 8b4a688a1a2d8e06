//! The sum of all threads' counters, taken while they run on.

use core::mem;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::fence;

use crate::forest::Forest;
use crate::memory::{Arena, List, address_of, at};
use crate::node::{Key, Node};
use crate::process::Process;
use crate::system::{self, Errno};
use crate::table::Table;
use crate::text::{Text, warn};

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Plus,
    Minus,
}

/// A forest whose nodes are valid, and whose lists have each GUID once.
pub struct Snapshot {
    pub forest: &'static Forest,
    /// False if the forest is a thread's own.
    is_copy: bool,
    keeps_running_functions: bool,
}

impl Snapshot {
    /// The functions outside roots. One that was not entered since collection started has only
    /// half of its counts.
    pub fn flat(&self) -> impl Iterator<Item = &'static Node> {
        self.forest.flat.list.nodes().filter(|node| {
            node.entries().get() > 0 || self.keeps_running_functions && node.has_counts()
        })
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if !self.is_copy {
            return;
        }
        // SAFETY: the forest is this snapshot's alone, and has a mapping of its own.
        unsafe {
            self.forest.clear(system::unmap);
            system::unmap(NonNull::from(self.forest).cast(), size_of::<Forest>());
        }
    }
}

impl Process {
    /// The counts since collection last started.
    pub fn snapshot(&self) -> Result<Snapshot, Errno> {
        // Most programs have one forest, and copying a large one would double their memory.
        let mut collectors = self.collectors();
        if let (Some(only), None) = (collectors.next(), collectors.next())
            && self.baseline.get().is_none()
            && is_in_order(&only.forest)
        {
            let forest = &only.forest;
            return Ok(Snapshot { forest, is_copy: false, keeps_running_functions: false });
        }
        // Counts only grow, so none is less than in a baseline that was taken earlier.
        self.baseline_readers.fetch_add(1, SeqCst);
        let result = self.sum(self.baseline.get());
        self.baseline_readers.fetch_sub(1, SeqCst);
        result
    }

    /// Starts counting from zero.
    pub fn restart(&self, keeps_running_functions: bool) {
        match self.sum(None) {
            Ok(sum) => {
                self.keeps_running_functions.store(keeps_running_functions, Relaxed);
                self.set_baseline(Some(sum));
            }
            Err(error) => warn(&[b"earlier counts cannot be set aside: ", error.describe()]),
        }
    }

    pub fn set_baseline(&self, new: Option<Snapshot>) {
        let old = self.baseline.swap(new.as_ref().map(|new| new.forest));
        mem::forget(new);
        fence(SeqCst);
        // Waiting for a reader could hang, since we may have interrupted it. This leak is rare.
        if self.baseline_readers.load(SeqCst) == 0 {
            drop(old.map(|forest| Snapshot {
                forest,
                is_copy: true,
                keeps_running_functions: false,
            }));
        }
    }

    fn sum(&self, baseline: Option<&'static Forest>) -> Result<Snapshot, Errno> {
        let start = system::map(size_of::<Forest>()).ok_or(Errno::NO_MEMORY)?;
        let snapshot = Snapshot {
            // SAFETY: the mapping is zeroed, and lasts as long as the snapshot.
            forest: unsafe { at(start.as_ptr() as usize) },
            is_copy: true,
            keeps_running_functions: self.keeps_running_functions.load(Relaxed),
        };
        let mut adder =
            Adder { process: self, sum: snapshot.forest, pending: List::new(), clash: None };
        self.collectors()
            .try_for_each(|collector| adder.add_forest(&collector.forest, Sign::Plus))?;
        baseline.map_or(Ok(()), |baseline| adder.add_forest(baseline, Sign::Minus))?;
        if let Some(guid) = adder.clash {
            warn(&[
                b"two different functions have the GUID ",
                Text::new(b"").push_number(guid).as_bytes(),
                b", and one is left out; compile with -funique-internal-linkage-names",
            ]);
        }
        Ok(snapshot)
    }
}

/// Whether all of a node lies in a forest's memory.
#[inline]
fn is_within(forest: &Forest, node: &Node) -> bool {
    let address = address_of(node);
    address.is_multiple_of(align_of::<Node>())
        && forest.holds(address, size_of::<Node>())
        && forest.holds(address, node.key().size())
        && node.key().counters() > 0
}

/// Whether a forest can serve as a snapshot as it is.
fn is_in_order(forest: &Forest) -> bool {
    let is_listed_once = |table: &Table| {
        table.list.nodes().all(|node| {
            is_within(forest, node)
                && table.find_guid(node.key().guid).is_some_and(|found| ptr::eq(found, node))
        })
    };
    if !is_listed_once(&forest.flat)
        || !is_listed_once(&forest.roots)
        || !forest.roots().all(|root| is_listed_once(&root.unhandled))
    {
        return false;
    }
    let mut pending = List::new();
    forest.roots().for_each(|root| pending.push(root.node()));
    while let Some(node) = pending.pop() {
        for site in node.sites() {
            for (index, callee) in site.nodes().enumerate() {
                let is_namesake = |other: &Node| other.key().guid == callee.key().guid;
                if !is_within(forest, callee) || site.nodes().take(index).any(is_namesake) {
                    return false;
                }
                pending.push(callee);
            }
        }
    }
    !pending.overflowed
}

struct Adder<'a> {
    process: &'a Process,
    sum: &'static Forest,
    /// Nodes that are yet to be added, each with its sum.
    pending: List<(&'static Node, &'static Node)>,
    clash: Option<u64>,
}

impl Adder<'_> {
    fn add_forest(&mut self, from: &Forest, sign: Sign) -> Result<(), Errno> {
        let sum = self.sum;
        for root in from.roots() {
            let key = self.validate(from, root.node())?;
            let insert = || (sign == Sign::Plus).then(|| sum.root(key).ok_or(Errno::NO_MEMORY));
            if let Some(into) = sum.find_root(key.guid).map(Ok).or_else(insert).transpose()? {
                self.add_table(from, &root.unhandled, &into.unhandled, sign)?;
                self.add_tree(from, root.node(), into.node(), sign)?;
            }
        }
        self.add_table(from, &from.flat, &sum.flat, sign)
    }

    fn add_table(
        &mut self,
        from: &Forest,
        table: &Table,
        sums: &Table,
        sign: Sign,
    ) -> Result<(), Errno> {
        for node in table.list.nodes() {
            let key = self.validate(from, node)?;
            let key = Key::new(key.guid, key.counters() as u32, 0);
            let found = sums.find_guid(key.guid);
            if let Some(sum) = self.or_new(found, sign, |arena| sums.insert(arena, key, 0))? {
                self.add_counters(node, sum, sign);
            }
        }
        Ok(())
    }

    fn add_tree(
        &mut self,
        from: &Forest,
        root: &'static Node,
        sum: &'static Node,
        sign: Sign,
    ) -> Result<(), Errno> {
        self.pending.push((root, sum));
        while let Some((node, sum)) = self.pending.pop() {
            if !self.add_counters(node, sum, sign) {
                continue;
            }
            for (site, sums) in node.sites().iter().zip(sum.sites()) {
                for callee in site.nodes() {
                    let key = self.validate(from, callee)?;
                    let found = sums.nodes().find(|sum| sum.key().guid == key.guid);
                    let sum = self.or_new(found, sign, |arena| sums.insert(arena, key, 0))?;
                    sum.into_iter().for_each(|sum| self.pending.push((callee, sum)));
                }
            }
        }
        if self.pending.overflowed { Err(Errno::NO_MEMORY) } else { Ok(()) }
    }

    /// Subtracting makes no nodes: one that is missing has been freed.
    #[inline]
    fn or_new(
        &self,
        found: Option<&'static Node>,
        sign: Sign,
        insert: impl FnOnce(&Arena) -> Option<&'static Node>,
    ) -> Result<Option<&'static Node>, Errno> {
        match found {
            None if sign == Sign::Plus => insert(&self.sum.arena).map(Some).ok_or(Errno::NO_MEMORY),
            found => Ok(found),
        }
    }

    /// Whether the two nodes are of one function.
    #[inline]
    fn add_counters(&mut self, node: &Node, sum: &Node, sign: Sign) -> bool {
        if node.counters().len() != sum.counters().len() {
            self.clash = Some(sum.key().guid);
            return false;
        }
        for (count, sum) in node.counters().iter().map(|count| count.get()).zip(sum.counters()) {
            sum.set(match sign {
                Sign::Minus => sum.get().saturating_sub(count),
                Sign::Plus => sum.get().wrapping_add(count),
            });
        }
        true
    }

    /// The key of a node, if all of the node lies in the runtime's memory.
    #[inline]
    fn validate(&self, from: &Forest, node: &'static Node) -> Result<Key, Errno> {
        // A fiber that moves between threads links one thread's nodes into another's tree.
        let is_valid = is_within(from, node)
            || self.process.collectors().any(|other| is_within(&other.forest, node));
        is_valid.then(|| node.key()).ok_or(Errno::DAMAGED)
    }
}
