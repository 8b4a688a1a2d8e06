//! The files that code is mapped from. Each is opened when it is first seen, and kept.

use std::fs::Metadata;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use runahead_files::Contents;
use runahead_recording::{Identity, Module};
use runahead_tracer::{Memory, Region};
use runahead_unwind::{CodeFile, FileBytes};
use rustc_hash::FxHashMap;

/// A build that runs thousands of programs must not make us keep them all.
const MAX_FILES: usize = 512;

pub struct Image {
    pub module: Module,
    /// `None` for generated code, and for a file that cannot be opened.
    pub file: Option<Arc<CodeFile>>,
    version: Option<Version>,
}

impl Image {
    /// Whether its file was written over in place, as `cp` does. It may then be mapped just as before.
    pub fn is_overwritten(&self) -> bool {
        let now = self.version.and_then(|_| self.module.path.metadata().ok());
        let versions = self.version.zip(now.as_ref().map(version_of));
        versions.is_some_and(|(then, now)| (then.0, then.1) == (now.0, now.1) && then != now)
    }
}

/// Device, inode, size and time of change: a file that is built again may keep its inode.
type Version = (u64, u64, u64, i64, i64);

fn version_of(file: &Metadata) -> Version {
    (file.dev(), file.ino(), file.size(), file.mtime(), file.mtime_nsec())
}

#[derive(Default)]
pub struct Images(Mutex<FxHashMap<Version, Arc<Image>>>);

impl Images {
    /// An open file keeps its room on the disk after it is deleted.
    pub fn close_unused(&self) {
        self.0.lock().expect("no sample panics").retain(|_, image| Arc::strong_count(image) > 1);
    }

    pub fn of(&self, region: &Region, memory: &mut Memory) -> Arc<Image> {
        let image = |bytes: Option<FileBytes>, version| {
            let identity = bytes
                .as_ref()
                .map_or(Identity::Unknown, |bytes| Identity::of_elf((**bytes).as_ref()));
            let file = bytes
                .filter(|_| identity != Identity::Unknown)
                .map(|bytes| Arc::new(CodeFile::new(bytes)));
            // The name of other memory is the program's own data.
            let has_name = region.name == "[vdso]" || region.inode != 0 && !region.is_shared;
            let path = if has_name || file.is_some() {
                region.path().to_owned()
            } else {
                "[generated]".into()
            };
            Arc::new(Image { module: Module { identity, path }, file, version })
        };
        if region.name == "[vdso]" {
            let mut bytes = vec![0; (region.addresses.end - region.addresses.start) as usize];
            let is_read = memory.read(region.addresses.start, &mut bytes).is_some();
            return image(is_read.then(|| Arc::new(bytes) as FileBytes), None);
        }
        let Some((metadata, file)) =
            memory.open_file(region).and_then(|file| Some((file.metadata().ok()?, file)))
        else {
            return image(None, None);
        };
        let version = version_of(&metadata);
        if self.0.lock().expect("no sample panics").len() >= MAX_FILES {
            self.close_unused();
        }
        let mut images = self.0.lock().expect("no sample panics");
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let load = || {
            image(
                Contents::open(path.as_ref()).ok().map(|contents| Arc::new(contents) as FileBytes),
                Some(version),
            )
        };
        images.entry(version).or_insert_with(load).clone()
    }
}
