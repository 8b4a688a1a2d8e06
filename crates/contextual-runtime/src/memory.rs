//! Memory that does not come from the program's malloc, which may itself be instrumented.

use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use core::{iter, slice};

use crate::system::{self, PAGE};

const FIRST_CHUNK: usize = 64 << 10;
const LARGEST_CHUNK: usize = 256 << 20;

/// A word that other threads read, but only one at a time has reason to change.
#[derive(Default)]
#[repr(transparent)]
pub struct Word(pub AtomicU64);

impl Word {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }
}

/// An optional reference that threads and signal handlers share.
#[repr(transparent)]
pub struct Shared<T>(AtomicPtr<T>);

impl<T> Shared<T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only such references are stored.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline]
    pub fn set(&self, value: Option<&'static T>) {
        self.0.store(raw(value), Release);
    }

    pub fn swap(&self, value: Option<&'static T>) -> Option<&'static T> {
        // SAFETY: as in `get`.
        unsafe { self.0.swap(raw(value), AcqRel).as_ref() }
    }

    /// Stores `new` if this still holds `old`.
    pub fn replace(&self, old: Option<&'static T>, new: &'static T) -> bool {
        self.0.compare_exchange(raw(old), raw(Some(new)), AcqRel, Acquire).is_ok()
    }

    /// Puts `item` first in the list that starts here, given the item's own link.
    pub fn prepend(&self, item: &'static T, next: &Self) {
        loop {
            next.set(self.get());
            if self.replace(next.get(), item) {
                return;
            }
        }
    }
}

#[inline]
fn raw<T>(value: Option<&T>) -> *mut T {
    value.map_or(ptr::null_mut(), |value| ptr::from_ref(value).cast_mut())
}

/// The `T` at `address`, which lies in memory that this module mapped.
///
/// # Safety
/// A valid `T` is there, and stays mapped for as long as the result is used.
#[inline]
pub unsafe fn at<T>(address: usize) -> &'static T {
    // SAFETY: the caller's duty. Mappings come from the kernel as integers, so they are exposed.
    unsafe { &*ptr::with_exposed_provenance(address) }
}

/// The `count` items that start at `address`.
///
/// # Safety
/// As for [`at`].
#[inline]
pub unsafe fn items_at<T>(address: usize, count: usize) -> &'static [T] {
    // SAFETY: as in `at`.
    unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), count) }
}

#[inline]
pub fn address_of<T>(value: &T) -> usize {
    ptr::from_ref(value).expose_provenance()
}

/// The start of a mapping.
struct Chunk {
    previous: Shared<Chunk>,
    size: AtomicUsize,
    used: AtomicUsize,
}

impl Chunk {
    fn extent(&self) -> (NonNull<u8>, usize) {
        (NonNull::from(self).cast(), self.size.load(Relaxed))
    }
}

/// Hands out zeroed memory, aligned to 8 bytes, that never moves.
pub struct Arena {
    newest: Shared<Chunk>,
}

impl Arena {
    #[inline]
    pub fn allocate(&self, size: usize) -> Option<usize> {
        loop {
            let newest = self.newest.get();
            if let Some(chunk) = newest {
                let offset = chunk.used.fetch_add(size, Relaxed);
                if offset + size <= chunk.size.load(Relaxed) {
                    return Some(address_of(chunk) + offset);
                }
            }
            self.grow(newest, size)?;
        }
    }

    #[cold]
    fn grow(&self, full: Option<&'static Chunk>, needed: usize) -> Option<()> {
        let next = full.map_or(0, |chunk| chunk.extent().1 * 2).clamp(FIRST_CHUNK, LARGEST_CHUNK);
        let size = next.max((needed + size_of::<Chunk>()).next_multiple_of(PAGE));
        let start = system::map(size)?;
        // SAFETY: the mapping is zeroed, and stays unless it is never published.
        let chunk: &Chunk = unsafe { at(start.as_ptr() as usize) };
        chunk.previous.set(full);
        chunk.size.store(size, Relaxed);
        chunk.used.store(size_of::<Chunk>(), Relaxed);
        if !self.newest.replace(full, chunk) {
            // SAFETY: nothing else has seen it.
            unsafe { system::unmap(start, size) };
        }
        Some(())
    }

    #[inline]
    pub fn holds(&self, address: usize, size: usize) -> bool {
        let mut next = self.newest.get();
        while let Some(chunk) = next {
            let (offset, limit) = (address.wrapping_sub(address_of(chunk)), chunk.extent().1);
            if offset < limit {
                return size <= limit - offset;
            }
            next = chunk.previous.get();
        }
        false
    }

    /// Gives all memory back through `release`, which is `system::unmap` or `system::discard`.
    ///
    /// # Safety
    /// As for `release`.
    pub unsafe fn clear(&self, release: unsafe fn(NonNull<u8>, usize)) {
        // The iterator reads a chunk's link before it yields the chunk.
        for chunk in iter::successors(self.newest.swap(None), |chunk| chunk.previous.get()) {
            let (start, size) = chunk.extent();
            // SAFETY: the caller's duty.
            unsafe { release(start, size) };
        }
    }
}

/// A vector in a mapping of its own. When memory runs out it stays as it is and remembers that.
pub struct List<T: Copy> {
    start: NonNull<T>,
    length: usize,
    capacity: usize,
    pub overflowed: bool,
}

impl<T: Copy> List<T> {
    pub fn new() -> Self {
        Self { start: NonNull::dangling(), length: 0, capacity: 0, overflowed: false }
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.length < self.capacity || self.grow() {
            // SAFETY: it is within the capacity.
            unsafe { self.start.add(self.length).write(item) };
            self.length += 1;
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.last().copied().inspect(|_| self.length -= 1)
    }

    #[cold]
    fn grow(&mut self) -> bool {
        let capacity = (self.capacity * 2).max(PAGE);
        let [size, new_size] = [self.capacity, capacity].map(|count| count * size_of::<T>());
        let start = match self.capacity {
            _ if self.overflowed => None,
            0 => system::map(new_size),
            // SAFETY: the mapping is ours, and borrowed by nothing.
            _ => unsafe { system::remap(self.start.cast(), size, new_size) },
        };
        match start {
            Some(start) => (self.start, self.capacity) = (start.cast(), capacity),
            None => self.overflowed = true,
        }
        !self.overflowed
    }
}

impl<T: Copy> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: that many items were written.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.length) }
    }
}

impl<T: Copy> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: that many items were written.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.length) }
    }
}

impl<T: Copy> Drop for List<T> {
    fn drop(&mut self) {
        if self.capacity > 0 {
            // SAFETY: the mapping is ours, and borrowed by nothing.
            unsafe { system::unmap(self.start.cast(), self.capacity * size_of::<T>()) };
        }
    }
}
