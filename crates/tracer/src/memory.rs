//! Reads a process's memory and finds its files, with no effect that it could notice.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::maps::Maps;
use crate::{Region, Thread};

/// One address space. Open it anew for each stop: an `exec` replaces it without a sign.
pub struct Memory {
    thread: Thread,
    maps: Maps,
    /// Unlike `process_vm_readv`, this never waits for a `userfaultfd` handler.
    file: File,
}

impl Memory {
    /// Opens the memory through one thread, since the first may have ended.
    pub fn open(thread: Thread) -> io::Result<Self> {
        let maps = Maps::new(File::open(thread.path("maps"))?);
        Ok(Self { thread, maps, file: File::open(thread.path("mem"))? })
    }

    /// The mapping that holds `address`.
    pub fn region_at(&mut self, address: u64) -> Option<&Region> {
        self.maps.region_at(address)
    }

    /// Fills `bytes` from a mapping that the process itself can read, and gives that mapping.
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<&Region> {
        // The file would also read protected pages, and grow a stack to reach the address.
        let region = self.maps.region_at(address).filter(|region| region.is_plain_memory())?;
        match region.is_clock_data() {
            true => crate::clock_data::read(region, address, bytes)?,
            false => self.file.read_exact_at(bytes, address).ok()?,
        }
        Some(region)
    }

    /// The file that is mapped in `region`, even if it was deleted or lies in another namespace.
    pub fn open_file(&self, region: &Region) -> Option<File> {
        let (start, end) = (region.addresses.start, region.addresses.end);
        let path = region.path();
        let candidates = [
            // Only with privileges.
            format!("/proc/{}/map_files/{start:x}-{end:x}", self.thread.id).into(),
            self.thread.path("root").join(path.strip_prefix("/").ok()?),
            // After a chroot, the name is still given from our root.
            path.to_owned(),
            self.thread.path("exe"),
        ];
        // The device is not compared: overlay and btrfs report another one than they map.
        let is_mapped = |file: std::fs::Metadata| file.is_file() && file.ino() == region.inode;
        candidates.iter().filter(|path| path.metadata().is_ok_and(is_mapped)).find_map(|path| {
            let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
            file.metadata().is_ok_and(is_mapped).then_some(file)
        })
    }
}

impl Region {
    /// Its name, without the mark of a deleted file.
    pub fn path(&self) -> &Path {
        let name = self.name.as_bytes();
        Path::new(OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)))
    }

    /// Reading a device's mapping may reach its driver.
    fn is_plain_memory(&self) -> bool {
        let is_under = |folder: &str| self.name.as_bytes().starts_with(folder.as_bytes());
        let is_device = ["/dev/", "/sys/", "anon_inode:"].into_iter().any(is_under)
            && !["/dev/shm/", "/dev/zero", "/dev/hugepages/"].into_iter().any(is_under);
        (self.is_readable || self.is_executable) && !is_device
    }
}
