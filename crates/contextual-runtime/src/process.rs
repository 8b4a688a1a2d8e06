//! What the whole process shares.
//!
//! The compiler's thread-locals are hidden, so the program and each instrumented library link a copy
//! of the runtime. The copies find one [`Process`] by its label in `/proc/self/maps`, which works
//! whatever they export and outlasts `dlclose`.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::iter;
use core::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::detect::Detector;
use crate::forest::Forest;
use crate::memory::{Arena, List, Shared, Word, at};
use crate::system::{self, File, PAGE};
use crate::table::Table;
use crate::text::{Text, parse_number};

/// Copies of other releases may lay the state out differently.
const LABEL: &str = concat!("runahead-ctx-", env!("CARGO_PKG_VERSION"), "\0");
/// Keeps the collectors of two threads out of one cache line.
const PADDING: usize = 64;

/// What a thread counts in. When the thread ends, the next new thread counts on in it, so there are
/// only as many as there ever were threads at once.
pub struct Collector {
    pub forest: Forest,
    /// See `detect`.
    pub watched: Table,
    pub watched_calls: Word,
    /// Counters that are never read, and how many of them there are.
    pub scratch: Word,
    pub scratch_counters: Word,
    /// The thread pointer of its thread, or 0.
    pub owner: AtomicUsize,
    next: Shared<Collector>,
}

pub struct Process {
    pub detector: Detector,
    collectors: Shared<Collector>,
    pub arena: Arena,
    /// The counts from before collection last started. Zeroing would race with running threads.
    pub baseline: Shared<Forest>,
    /// How many snapshots are reading the baseline.
    pub baseline_readers: AtomicUsize,
    /// Whether to report functions outside roots that were entered before the baseline.
    pub keeps_running_functions: AtomicBool,
    pub memory_limit: Word,
    pub context_memory: Word,
    pub reached_limit: AtomicBool,
    pub ran_out_of_memory: AtomicBool,
    pub is_freed: AtomicBool,
    /// The number of copies of the runtime that are loaded.
    pub copies: AtomicUsize,
    /// The newest version of the file that one of them calls for.
    pub file_version: Word,
    pub files_written: Word,
    /// The id of the process that started, and of the one that the baseline is for.
    pub first_id: Word,
    pub id: Word,
    /// Set when the first copy is loaded.
    pub file_pattern: UnsafeCell<Text>,
}

static PROCESS: Shared<Process> = Shared::none();

impl Process {
    #[inline]
    pub fn existing() -> Option<&'static Self> {
        PROCESS.get()
    }

    pub fn get() -> Option<&'static Self> {
        if PROCESS.get().is_none() {
            let label = CStr::from_bytes_with_nul(LABEL.as_bytes()).ok()?;
            let create = || Some(system::map_labelled(size_of::<Self>(), label)?.as_ptr() as usize);
            // SAFETY: the mapping is zeroed or was made by this same code, and is never unmapped.
            PROCESS.replace(None, unsafe { at(find_labelled(label).or_else(create)?) });
        }
        PROCESS.get()
    }

    pub fn collectors(&self) -> impl Iterator<Item = &'static Collector> {
        iter::successors(self.collectors.get(), |collector| collector.next.get())
    }

    /// A collector that no other thread is using.
    pub fn claim(&self, owner: usize) -> Option<&'static Collector> {
        let claim = |collector: &&Collector| {
            collector.owner.load(Relaxed) == 0
                && collector.owner.compare_exchange(0, owner, AcqRel, Relaxed).is_ok()
        };
        self.collectors().find(claim).or_else(|| {
            // SAFETY: the memory is zeroed, and never given back.
            let new: &Collector =
                unsafe { at(self.arena.allocate(size_of::<Collector>() + PADDING)?) };
            new.owner.store(owner, Relaxed);
            self.collectors.prepend(new, &new.next);
            Some(new)
        })
    }

    /// Whether another context of `size` bytes fits under the limit.
    pub fn admits(&self, size: usize) -> bool {
        let limit = self.memory_limit.get();
        let fits = limit == 0 || self.context_memory.get() < limit;
        if fits {
            self.context_memory.0.fetch_add(size as u64, Relaxed);
        } else if !self.reached_limit.load(Relaxed) {
            self.reached_limit.store(true, Relaxed);
        }
        fits
    }

    pub fn is_forked(&self) -> bool {
        self.first_id.get() != system::process_id()
    }

    /// Forgets all counts. Running functions keep their nodes' addresses, so those stay mapped.
    pub fn free(&self) {
        self.is_freed.store(true, SeqCst);
        for collector in self.collectors() {
            // SAFETY: all that is in a forest is valid when zero.
            unsafe { collector.forest.clear(system::discard) };
        }
        self.set_baseline(None);
        self.context_memory.set(0);
    }
}

/// What `system::map_labelled` returned for `label` in this process.
fn find_labelled(label: &CStr) -> Option<usize> {
    let file = File::open(c"/proc/self/maps", File::READ).ok()?;
    let (mut maps, mut buffer) = (List::new(), [0; PAGE]);
    while let count @ 1.. = file.read(&mut buffer).ok()? {
        buffer[..count].iter().for_each(|&byte| maps.push(byte));
    }
    let mut ending = Text::new(b" /memfd:");
    ending.push(label.to_bytes()).push(b" (deleted)");
    let line = maps.split(|&byte| byte == b'\n').find(|line| line.ends_with(ending.as_bytes()))?;
    Some(parse_number(line.split(|&byte| byte == b'-').next()?, 16)? as usize + PAGE)
}
