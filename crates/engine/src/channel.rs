//! The shared memory through which the engine and its worker talk.
//!
//! The worker may be hostile, so the engine reads only atomics and plain bytes here, and checks them.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, fence};
use std::time::{Duration, Instant};

use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::MprotectFlags;
use rustix::thread::futex;

use crate::{CpuState, PAGE_SIZE, Page};

/// The most pages that one burst may touch.
pub const MAX_PAGES: usize = 1024;
/// The most segments that are kept translated.
pub const MAX_SEGMENTS: usize = 1 << 18;
/// The longest burst.
pub const MAX_STEPS: usize = 1 << 18;

/// Wakes the other side.
#[repr(C, align(64))]
pub struct Bell(AtomicU32);

const AWAKE: u32 = 0;
const ASLEEP: u32 = 1;

impl Bell {
    /// Call this after making the other side's condition true.
    pub fn ring(&self) {
        fence(SeqCst);
        if self.0.load(SeqCst) == ASLEEP {
            self.0.store(AWAKE, SeqCst);
            let _ = futex::wake(&self.0, futex::Flags::empty(), 1);
        }
    }

    /// Polls `ready` for `spin`, then sleeps once, for at most `patience`. Tells if it is true now.
    pub fn wait(&self, spin: Duration, patience: Duration, ready: impl Fn() -> bool) -> bool {
        if !spin.is_zero() {
            let start = Instant::now();
            while !ready() && start.elapsed() < spin {
                std::hint::spin_loop();
            }
        }
        if ready() {
            return true;
        }
        self.0.store(ASLEEP, SeqCst);
        fence(SeqCst);
        if !ready() {
            let timeout = patience.try_into().ok();
            let _ = futex::wait(&self.0, futex::Flags::empty(), ASLEEP, timeout.as_ref());
        }
        self.0.store(AWAKE, SeqCst);
        ready()
    }
}

/// Registers on their way from one side to the other.
#[repr(transparent)]
pub struct SharedState(UnsafeCell<CpuState>);

impl SharedState {
    pub fn get(&self) -> CpuState {
        // SAFETY: every bit pattern is valid, so a write that races only gives wrong numbers.
        unsafe { self.0.get().read() }
    }

    pub fn set(&self, state: &CpuState) {
        // SAFETY: no reference to the contents is ever made.
        unsafe { self.0.get().write(*state) }
    }
}

/// The copy of a guest page. The engine fills it, then leaves it to the worker for one burst.
#[repr(C, align(4096))]
pub struct SharedPage(UnsafeCell<Page>);

impl SharedPage {
    pub fn address(&self) -> u64 {
        self.0.get() as u64
    }

    /// Lends the bytes to `action`, which must not reach this page in another way.
    pub fn with<T>(&self, action: impl FnOnce(&mut Page) -> T) -> T {
        // SAFETY: each process has one thread here, and uses the page only during its turn. A
        // worker that writes out of turn changes plain bytes, which nothing relies on.
        action(unsafe { &mut *self.0.get() })
    }
}

/// What the engine asks for.
#[repr(C, align(64))]
pub struct Order {
    /// Counts bursts. A new value starts one.
    pub number: AtomicU32,
    /// Set to the next number while that burst is being prepared.
    pub announced: AtomicU32,
    /// The engine's process, which may be gone before the worker has started.
    pub engine: AtomicU32,
    pub epoch: AtomicU64,
    pub steps: AtomicU32,
    pub assumes_time: AtomicU8,
    pub nanoseconds: AtomicU64,
    pub spin_nanoseconds: AtomicU64,
    /// How many of [`Channel::pages`] are filled.
    pub pages: AtomicU32,
}

/// What the worker answers.
#[repr(C, align(64))]
pub struct Answer {
    /// The last burst that it finished, or [`STARTING`].
    pub number: AtomicU32,
    /// The page that it waits for, plus 1.
    pub wanted: AtomicU64,
    pub end: AtomicU8,
    pub has_state: AtomicU8,
    pub steps: AtomicU32,
    pub last_sp: AtomicU32,
    pub segments: AtomicU32,
    pub run_nanoseconds: AtomicU64,
}

/// The value of [`Answer::number`] until the worker has confined itself.
pub const STARTING: u32 = u32::MAX;

#[repr(C, align(4096))]
pub struct Log(pub [AtomicU32; 2 * MAX_STEPS]);

#[repr(C)]
pub struct Channel {
    pub to_worker: Bell,
    pub to_engine: Bell,
    pub order: Order,
    pub answer: Answer,
    pub state: SharedState,
    /// Each page's address, with its rights in the low bits.
    pub labels: [AtomicU64; MAX_PAGES],
    /// Set for each page that the worker has used.
    pub used: [AtomicU8; MAX_PAGES],
    pub segments: [[AtomicU64; 2]; MAX_SEGMENTS],
    pub pages: [SharedPage; MAX_PAGES],
    /// Pairs of segment and stack pointer, placed so that the last pair runs into `guard`.
    pub log: Log,
    guard: SharedPage,
}

impl Channel {
    /// Where in the log a burst of `steps` starts.
    pub fn log_start(steps: usize) -> usize {
        2 * (MAX_STEPS - steps) + 1
    }

    pub fn guard_address(&self) -> u64 {
        self.guard.address()
    }
}

/// One side's view of the [`Channel`].
pub struct Mapping(MmapRaw);

impl Mapping {
    /// A new channel, and the file from which the worker maps it.
    pub fn create() -> io::Result<(Self, File)> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(rustix::fs::memfd_create("runahead-channel", flags)?);
        file.set_len(size_of::<Channel>() as u64)?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        let mapping = Self::open(&file)?;
        mapping.order.engine.store(std::process::id(), Release);
        mapping.answer.number.store(STARTING, Release);
        Ok((mapping, file))
    }

    pub fn open(file: impl memmap2::MmapAsRawDesc) -> io::Result<Self> {
        let map = MmapRaw::map_raw(file)?;
        if map.len() != size_of::<Channel>() {
            return Err(io::Error::other("the input is not an engine's channel"));
        }
        let mapping = Self(map);
        // SAFETY: the guard page lies in our own mapping, and holds nothing.
        unsafe {
            rustix::mm::mprotect(mapping.guard.0.get().cast(), PAGE_SIZE, MprotectFlags::empty())?;
        }
        Ok(mapping)
    }

    pub fn is_answered(&self, number: u32) -> bool {
        self.answer.number.load(Acquire) == number
    }
}

impl Deref for Mapping {
    type Target = Channel;

    fn deref(&self) -> &Channel {
        // SAFETY: the mapping is page-aligned and of this size, and cannot shrink. Every field is
        // valid for any bits, and mutable through a shared reference.
        unsafe { &*self.0.as_ptr().cast() }
    }
}
