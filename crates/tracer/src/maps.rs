//! The mappings of a process.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;

/// One mapping.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Region {
    /// Where it lies.
    pub addresses: Range<u64>,
    /// The process may read it.
    pub is_readable: bool,
    /// The process may write to it.
    pub is_writable: bool,
    /// The process may run it.
    pub is_executable: bool,
    /// Writes reach its file or other processes.
    pub is_shared: bool,
    /// Where in its file it starts.
    pub offset: u64,
    /// The major and minor number of the file's device.
    pub device: (u32, u32),
    /// The file's inode, or 0 if there is no file.
    pub inode: u64,
    /// A path, a name in brackets, or nothing.
    pub name: OsString,
}

/// Answers from the mappings as they are at about this time. It is not kept from stop to stop.
pub struct Maps {
    file: File,
    /// Sorted by address.
    known: Vec<Region>,
    is_complete: bool,
}

impl Maps {
    pub fn new(file: File) -> Self {
        Self { file, known: Vec::new(), is_complete: false }
    }

    pub fn region_at(&mut self, address: u64) -> Option<&Region> {
        let index = self.known.partition_point(|region| region.addresses.end <= address);
        if self.known.get(index).is_some_and(|region| region.addresses.start <= address) {
            return Some(&self.known[index]);
        }
        if self.is_complete {
            return None;
        }
        match self.query(address) {
            Ok(region) => Some(self.known.insert_mut(index, region)),
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)) => None,
            // Kernels before 6.11 can only list them all.
            Err(_) => {
                self.list()?;
                self.region_at(address)
            }
        }
    }

    pub fn into_all(mut self) -> Option<Vec<Region>> {
        self.list().map(|()| self.known)
    }

    fn list(&mut self) -> Option<()> {
        let mut text = Vec::with_capacity(1 << 14);
        self.file.read_to_end(&mut text).ok()?;
        self.known = text.lines().filter_map(parse_line).collect();
        self.is_complete = true;
        Some(())
    }

    fn query(&self, address: u64) -> io::Result<Region> {
        /// `struct procmap_query` of `linux/fs.h`.
        #[derive(Default)]
        #[repr(C)]
        struct Query {
            size: u64,
            query_flags: u64,
            address: u64,
            start: u64,
            end: u64,
            flags: u64,
            page_size: u64,
            offset: u64,
            inode: u64,
            device: [u32; 2],
            name_size: u32,
            build_id_size: u32,
            name: u64,
            build_id: u64,
        }
        const PROCMAP_QUERY: libc::Ioctl = libc::_IOWR::<Query>(b'f' as u32, 17);
        let mut name = [0_u8; libc::PATH_MAX as usize];
        let mut query = Query {
            size: size_of::<Query>() as u64,
            address,
            name_size: name.len() as u32,
            name: name.as_mut_ptr() as u64,
            ..Query::default()
        };
        // SAFETY: the kernel writes to the query and to the name, within the sizes given.
        if unsafe { libc::ioctl(self.file.as_raw_fd(), PROCMAP_QUERY, &mut query) } != 0 {
            return Err(io::Error::last_os_error());
        }
        let [is_readable, is_writable, is_executable, is_shared] =
            [1, 2, 4, 8].map(|bit| query.flags & bit != 0);
        Ok(Region {
            addresses: query.start..query.end,
            is_readable,
            is_writable,
            is_executable,
            is_shared,
            offset: query.offset,
            device: query.device.into(),
            inode: query.inode,
            name: OsString::from_vec(name[..query.name_size.saturating_sub(1) as usize].to_vec()),
        })
    }
}

fn parse_line(line: &[u8]) -> Option<Region> {
    let mut fields = line.splitn_str(6, " ");
    let mut field = || fields.next()?.to_str().ok();
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = field()?.split_once('-')?;
    let rights = field()?;
    let offset = hex(field()?)?;
    let (major, minor) = field()?.split_once(':')?;
    Some(Region {
        addresses: hex(start)?..hex(end)?,
        is_readable: rights.contains('r'),
        is_writable: rights.contains('w'),
        is_executable: rights.contains('x'),
        is_shared: rights.contains('s'),
        offset,
        device: (hex(major)? as u32, hex(minor)? as u32),
        inode: field()?.parse().ok()?,
        name: OsString::from_vec(fields.next()?.trim_ascii_start().replace(r"\012", "\n")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listing_and_the_query_agree_on_our_own_code() {
        let address = parse_line as *const () as u64;
        let text = std::fs::read("/proc/self/maps").unwrap();
        let listed = text.lines().map(|line| parse_line(line).unwrap());
        let listed: Vec<_> = listed.filter(|region| region.addresses.contains(&address)).collect();
        let mut maps = Maps::new(File::open("/proc/self/maps").unwrap());
        assert_eq!(maps.region_at(address), listed.first());
        assert!(listed[0].is_executable && !listed[0].is_writable);
        assert_eq!(listed[0].name, std::env::current_exe().unwrap());
        assert_eq!(maps.region_at(0), None);
    }
}
