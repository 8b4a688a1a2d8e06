//! System calls. They bypass the C library, whose wrappers set `errno` and may be replaced by
//! instrumented functions of the program.

use core::arch::asm;
use core::ffi::CStr;
use core::ptr::{self, NonNull};

pub const PAGE: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub struct Errno(pub i32);

impl Errno {
    pub const NO_ENTRY: Self = Self(2);
    const INTERRUPTED: Self = Self(4);
    pub const NO_MEMORY: Self = Self(12);
    pub const NAME_TOO_LONG: Self = Self(36);
    pub const NO_DATA: Self = Self(61);
    pub const DAMAGED: Self = Self(117);

    pub fn describe(self) -> &'static [u8] {
        match self.0 {
            1 | 13 => b"permission denied",
            2 | 20 => b"no such folder",
            12 => b"out of memory",
            21 => b"it is a folder",
            28 | 122 => b"no space is left",
            30 => b"the file system is read-only",
            36 => b"the name is too long",
            61 => b"nothing was counted",
            117 => b"the program has overwritten the counters' memory",
            _ => b"the system refused",
        }
    }
}

mod number {
    pub const READ: usize = 0;
    pub const WRITE: usize = 1;
    pub const OPEN: usize = 2;
    pub const CLOSE: usize = 3;
    pub const STAT: usize = 4;
    pub const MMAP: usize = 9;
    pub const MUNMAP: usize = 11;
    pub const MREMAP: usize = 25;
    pub const MADVISE: usize = 28;
    pub const GETPID: usize = 39;
    pub const GETCWD: usize = 79;
    pub const RENAME: usize = 82;
    pub const MKDIR: usize = 83;
    pub const UNLINK: usize = 87;
    pub const READLINK: usize = 89;
    pub const SYSINFO: usize = 99;
    pub const EXIT_GROUP: usize = 231;
    pub const MEMFD_CREATE: usize = 319;
}

/// # Safety
/// The kernel may do with `arguments` whatever the call is defined to do.
unsafe fn call<const N: usize>(number: usize, arguments: [usize; N]) -> Result<usize, Errno> {
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
    loop {
        let result: isize;
        // SAFETY: this is the kernel's convention; the rest is the caller's duty.
        unsafe {
            asm!("syscall", inlateout("rax") number => result, in("rdi") argument(0),
                in("rsi") argument(1), in("rdx") argument(2), in("r10") argument(3),
                in("r8") argument(4), in("r9") argument(5), out("rcx") _, out("r11") _,
                options(nostack));
        }
        match Errno(result.wrapping_neg() as i32) {
            _ if !(-4095..0).contains(&result) => return Ok(result as usize),
            Errno::INTERRUPTED if number != number::CLOSE => {}
            error => return Err(error),
        }
    }
}

fn address(path: &CStr) -> usize {
    path.as_ptr() as usize
}

/// New, zeroed memory.
pub fn map(size: usize) -> Option<NonNull<u8>> {
    const READ_WRITE: usize = 3;
    const PRIVATE_ANONYMOUS: usize = 0x22;
    // SAFETY: the kernel picks an unused address.
    let start = unsafe { call(number::MMAP, [0, size, READ_WRITE, PRIVATE_ANONYMOUS, !0, 0]) };
    NonNull::new(start.ok()? as *mut u8).inspect(|&start| prefer_huge_pages(start, size))
}

/// A large tree is walked at random, and misses the TLB. Mappings double in size and are filled in
/// order, so one this large wastes little.
fn prefer_huge_pages(start: NonNull<u8>, size: usize) {
    const HUGE_PAGE: usize = 14;
    if size >= 8 << 20 {
        // SAFETY: this advice changes no contents.
        let _ = unsafe { call(number::MADVISE, [start.as_ptr() as usize, size, HUGE_PAGE]) };
    }
}

/// New, zeroed memory, after a page that `/proc/self/maps` lists under `label`.
pub fn map_labelled(size: usize, label: &CStr) -> Option<NonNull<u8>> {
    const CLOSE_ON_EXEC: usize = 1;
    const PRIVATE_FIXED: usize = 0x12;
    let start = map(PAGE + size)?;
    // SAFETY: only the first page of our own mapping is replaced.
    unsafe {
        if let Ok(file) = call(number::MEMFD_CREATE, [address(label), CLOSE_ON_EXEC]).map(File) {
            let _ = call(number::MMAP, [start.as_ptr() as usize, PAGE, 0, PRIVATE_FIXED, file.0]);
        }
        Some(start.add(PAGE))
    }
}

/// # Safety
/// The range is from [`map`], and nothing points into it afterwards.
pub unsafe fn remap(start: NonNull<u8>, size: usize, new_size: usize) -> Option<NonNull<u8>> {
    const MAY_MOVE: usize = 1;
    // SAFETY: the caller's duty.
    let new = unsafe { call(number::MREMAP, [start.as_ptr() as usize, size, new_size, MAY_MOVE]) };
    NonNull::new(new.ok()? as *mut u8).inspect(|&start| prefer_huge_pages(start, new_size))
}

/// # Safety
/// As for [`remap`].
pub unsafe fn unmap(start: NonNull<u8>, size: usize) {
    // SAFETY: the caller's duty.
    let _ = unsafe { call(number::MUNMAP, [start.as_ptr() as usize, size]) };
}

/// Gives memory back, but keeps its addresses, which then read as zero.
///
/// # Safety
/// The range is from [`map`], and its users accept zeros.
pub unsafe fn discard(start: NonNull<u8>, size: usize) {
    const DONT_NEED: usize = 4;
    // SAFETY: the caller's duty.
    let _ = unsafe { call(number::MADVISE, [start.as_ptr() as usize, size, DONT_NEED]) };
}

pub struct File(usize);

impl File {
    pub const READ: usize = 0;
    pub const WRITE: usize = 0o1;
    pub const WRITE_NEW: usize = 0o301;

    pub fn open(path: &CStr, flags: usize) -> Result<Self, Errno> {
        const CLOSE_ON_EXEC: usize = 0o2000000;
        // SAFETY: the path is only read.
        unsafe { call(number::OPEN, [address(path), flags | CLOSE_ON_EXEC, 0o666]).map(Self) }
    }

    pub fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        // SAFETY: the kernel keeps within the buffer.
        unsafe { call(number::READ, [self.0, buffer.as_mut_ptr() as usize, buffer.len()]) }
    }

    pub fn write_all(&self, bytes: &[u8]) -> Result<(), Errno> {
        write_all(self.0, bytes)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { call(number::CLOSE, [self.0]) };
    }
}

pub fn write_all(descriptor: usize, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        // SAFETY: the bytes are only read.
        let count =
            unsafe { call(number::WRITE, [descriptor, bytes.as_ptr() as usize, bytes.len()]) };
        bytes = &bytes[count?..];
    }
    Ok(())
}

/// Whether `path` leads to something other than a regular file.
pub fn is_special(path: &CStr) -> bool {
    const MODE: usize = 6;
    let mut status = [0u32; 36];
    // SAFETY: the buffer is as large as `struct stat`.
    let found = unsafe { call(number::STAT, [address(path), status.as_mut_ptr() as usize]) };
    found.is_ok() && status[MODE] & 0o170000 != 0o100000
}

pub fn rename(from: &CStr, to: &CStr) -> Result<(), Errno> {
    // SAFETY: the paths are only read.
    unsafe { call(number::RENAME, [address(from), address(to)]).map(drop) }
}

pub fn try_to_remove(path: &CStr) {
    // SAFETY: the path is only read.
    let _ = unsafe { call(number::UNLINK, [address(path)]) };
}

pub fn try_to_make_folder(path: &CStr) {
    // SAFETY: the path is only read.
    let _ = unsafe { call(number::MKDIR, [address(path), 0o777]) };
}

pub fn read_link<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let arguments = [address(path), buffer.as_mut_ptr() as usize, buffer.len()];
    // SAFETY: the kernel keeps within the buffer.
    buffer.get(..unsafe { call(number::READLINK, arguments) }.ok()?)
}

pub fn working_folder(buffer: &mut [u8]) -> Option<&[u8]> {
    // SAFETY: the kernel keeps within the buffer.
    let length = unsafe { call(number::GETCWD, [buffer.as_mut_ptr() as usize, buffer.len()]) };
    buffer.get(..length.ok()? - 1)
}

pub fn process_id() -> u64 {
    // SAFETY: it takes no arguments.
    unsafe { call(number::GETPID, []) }.unwrap_or(0) as u64
}

/// The machine's memory, in bytes.
pub fn total_memory() -> Option<u64> {
    const TOTAL: usize = 4;
    let mut facts = [0u64; 16];
    // SAFETY: the buffer is larger than `struct sysinfo`, whose unit is 1 on this architecture.
    unsafe { call(number::SYSINFO, [facts.as_mut_ptr() as usize]) }.ok().map(|_| facts[TOTAL])
}

/// Nanoseconds since boot, good to a few milliseconds.
pub fn now() -> u64 {
    const MONOTONIC_COARSE: i32 = 6;
    unsafe extern "C" {
        fn clock_gettime(clock: i32, time: *mut [u64; 2]) -> i32;
    }
    let mut time = [0; 2];
    // SAFETY: the buffer is a `struct timespec`. The C library answers without a system call.
    unsafe { clock_gettime(MONOTONIC_COARSE, ptr::from_mut(&mut time)) };
    time[0] * 1_000_000_000 + time[1]
}

pub fn exit(status: usize) -> ! {
    loop {
        // SAFETY: nothing runs afterwards.
        let _ = unsafe { call(number::EXIT_GROUP, [status]) };
    }
}
