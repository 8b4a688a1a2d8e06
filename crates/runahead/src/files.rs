//! Reading and writing the files that commands name, with the path in every error.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use runahead_files::{Output, write_atomically};
use runahead_recording::Recording;

pub fn read_recording(path: &Path) -> Result<Recording> {
    let data = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Recording::from_bytes(&data).with_context(|| path.display().to_string())
}

pub fn write(path: &Path, contents: impl FnOnce(&mut Output) -> io::Result<()>) -> Result<()> {
    write_atomically(path, contents).with_context(|| format!("cannot write {}", path.display()))
}
