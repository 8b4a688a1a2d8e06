//! Makes a build system compile again without deleting anything: by dating its outputs back.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const OBJECT_EXTENSIONS: &[&str] = &["o", "lo", "obj", "gch", "pch"];

/// Older than any source, even from an archive that keeps no dates. To make, zero means missing.
fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(1)
}

/// Returns the date that the file had. One that is gone, or not ours to change, is left alone.
fn set_date(path: &Path, date: SystemTime) -> Option<SystemTime> {
    let before = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.modified().ok()?;
    File::open(path).ok()?.set_modified(date).ok().map(|()| before)
}

pub(super) fn outdate(path: &Path) {
    set_date(path, long_ago());
}

pub(super) fn is_outdated(path: &Path) -> bool {
    fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|date| date <= long_ago())
}

/// Files that an earlier build may have made. Those that the next build leaves alone were not its
/// own, and get their dates back when this is dropped.
pub(super) struct Suspects(Vec<(PathBuf, SystemTime)>);

impl Suspects {
    /// Outdates `binary` and the object files below `folders`.
    pub fn outdate(binary: &Path, mut folders: Vec<PathBuf>) -> Self {
        let mut files = vec![binary.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.extend((entry.file_name() != ".git").then_some(path));
                } else if path
                    .extension()
                    .is_some_and(|found| OBJECT_EXTENSIONS.iter().any(|e| found == *e))
                {
                    files.push(path);
                }
            }
        }
        Self(
            files
                .into_iter()
                .filter_map(|file| set_date(&file, long_ago()).map(|date| (file, date)))
                .collect(),
        )
    }
}

impl Drop for Suspects {
    fn drop(&mut self) {
        for (file, date) in self.0.iter().filter(|(file, _)| is_outdated(file)) {
            set_date(file, *date);
        }
    }
}
