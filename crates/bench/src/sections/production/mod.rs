//! Recording a real server, and merging a fleet of them.

mod client;
pub mod endurance;
pub mod load;
pub mod merge;
mod server;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

/// The finished recordings in a folder, oldest first.
fn recordings_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = paths.filter(|path| path.extension() == Some("rec".as_ref())).collect();
    paths.sort();
    Ok(paths)
}
