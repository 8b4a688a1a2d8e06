//! A folder that gets a recording for each interval, and never outgrows its bound.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use runahead_files::Output;

/// `20270102T053700.123Z`. Names hold no colon, which Hadoop's paths cannot.
const STAMP_LENGTH: usize = 20;

/// Files are named `TIME-HOST-RUN.rec`, so those of a fleet can be copied into one place.
#[derive(Debug)]
pub struct Spool {
    folder: PathBuf,
    max_bytes: u64,
    host: String,
    /// Tells apart recorders that flush at the same time.
    run: u32,
    last_flush: SystemTime,
    _lock: File,
}

/// What [`Spool::add`] did.
#[derive(Debug)]
pub struct Added {
    /// The new file.
    pub path: PathBuf,
    /// How many older ones made room for it.
    pub removed: usize,
}

impl Spool {
    /// Makes the folder if need be, and keeps other recorders out of it.
    pub fn open(folder: &Path, max_bytes: u64) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let lock = lock(&folder.join(".lock"))?;
        Output::remove_leftovers(folder)?;
        // Find out now, not after the first interval.
        Output::create(&folder.join("trial"))?;
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
        Ok(Self {
            folder: folder.to_owned(),
            max_bytes,
            host: host.trim().replace(|c| !is_plain(c), "_"),
            run: fastrand::u32(..),
            last_flush: SystemTime::UNIX_EPOCH,
            _lock: lock,
        })
    }

    /// Writes a file that is whole or absent, even if the machine loses power.
    pub fn add(&mut self, contents: &[u8]) -> io::Result<Added> {
        let room = self.max_bytes.checked_sub(contents.len() as u64).ok_or_else(|| {
            io::Error::other(format!("its {} bytes exceed --max-disk; raise that", contents.len()))
        })?;
        // Whoever collects the files may take the folder too.
        fs::create_dir_all(&self.folder)?;
        let removed = self.shrink_to(room)?;
        // Names stay apart and in order even if the clock is set back.
        self.last_flush = SystemTime::now().max(self.last_flush + Duration::from_millis(1));
        let stamp = humantime::format_rfc3339_millis(self.last_flush).to_string();
        let name = format!("{}-{}-{:08x}.rec", stamp.replace(['-', ':'], ""), self.host, self.run);
        let path = self.folder.join(name);
        let mut output = Output::create(&path)?;
        output.write_all(contents)?;
        output.sync()?;
        output.commit()?;
        Ok(Added { path, removed })
    }

    /// Removes the oldest of this host's files until the rest fit into `bytes`.
    fn shrink_to(&self, bytes: u64) -> io::Result<usize> {
        let mut files: Vec<_> = (fs::read_dir(&self.folder)?.flatten())
            .filter(|entry| entry.file_name().to_str().and_then(host_of) == Some(&self.host))
            .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.len())))
            .collect();
        files.sort_unstable();
        let (mut total, mut removed) = (files.iter().map(|file| file.1).sum::<u64>(), 0);
        for (path, size) in files {
            if total <= bytes {
                break;
            }
            match fs::remove_file(path) {
                Ok(()) => removed += 1,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
            total -= size;
        }
        Ok(removed)
    }
}

/// The host in the name of a spool's file.
fn host_of(name: &str) -> Option<&str> {
    let (stamp, rest) = name.strip_suffix(".rec")?.split_once('-')?;
    let (host, run) = rest.rsplit_once('-')?;
    let is_stamp = stamp.len() == STAMP_LENGTH && stamp.ends_with('Z');
    (is_stamp && run.len() == 8 && u32::from_str_radix(run, 16).is_ok()).then_some(host)
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    // A recorder that was just killed may still be going.
    for _ in 0..20 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Err(io::Error::other("another recorder writes there; give each a folder of its own"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_files_make_room_and_no_other_is_touched() {
        let folder = tempfile::tempdir().unwrap();
        let others = ["sum.rec", "20200101T000000.000Z-another.host-0123abcd.rec"];
        let leftover = folder.path().join(".runahead-a1B2c3");
        for path in others.map(|name| folder.path().join(name)).iter().chain([&leftover]) {
            fs::write(path, [0; 500]).unwrap();
        }
        let first = Spool::open(folder.path(), 100).unwrap().add(&[0; 40]).unwrap();
        let mut spool = Spool::open(folder.path(), 100).unwrap();
        let added = [30, 30, 30, 70].map(|size| spool.add(&vec![0; size]).unwrap());
        assert_eq!(added.each_ref().map(|added| added.removed), [0, 0, 1, 2]);
        assert_eq!(added.each_ref().map(|added| added.path.exists()), [false, false, true, true]);
        assert!(spool.add(&[0; 101]).is_err() && added[3].path.exists());
        assert!(!first.path.exists() && !leftover.exists());
        assert!(others.iter().all(|name| folder.path().join(name).exists()));
    }
}
