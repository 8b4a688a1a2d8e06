//! The pages from which the vDSO computes the time.
//!
//! Another process's cannot be read, but ours are the same.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

use crate::Region;
use crate::maps::Maps;

static OURS: LazyLock<Vec<Region>> = LazyLock::new(|| {
    let all = File::open("/proc/self/maps").ok().and_then(|file| Maps::new(file).into_all());
    all.into_iter().flatten().filter(Region::is_clock_data).collect()
});

impl Region {
    /// Whether this is `[vvar]` or `[vvar_vclock]`.
    pub fn is_clock_data(&self) -> bool {
        self.inode == 0 && self.name.as_encoded_bytes().starts_with(b"[vvar")
    }
}

/// Fills `bytes`, at most a page, with what lies at `address` in `theirs`.
pub fn read(theirs: &Region, address: u64, bytes: &mut [u8]) -> Option<()> {
    let ours = &OURS.iter().find(|ours| ours.name == theirs.name)?.addresses;
    let start = ours.start + (address - theirs.addresses.start);
    (bytes.len() <= libc::PIPE_BUF && start + bytes.len() as u64 <= ours.end).then_some(())?;
    let (mut reader, writer) = io::pipe().ok()?;
    // SAFETY: the kernel does the reading, and fails where we would get SIGBUS for an unused page.
    let written = unsafe { libc::write(writer.as_raw_fd(), start as *const _, bytes.len()) };
    (written == bytes.len() as isize).then(|| reader.read_exact(bytes).ok())?
}
