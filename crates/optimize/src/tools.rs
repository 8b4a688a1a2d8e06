//! Finding programs, which distributions often name with their version.

use std::path::PathBuf;
use std::{env, fs};

/// The program `name` on `PATH`, or else the newest `name-VERSION`.
pub fn find_tool(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let plain = env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    plain.or_else(|| {
        let files = env::split_paths(&path).flat_map(fs::read_dir).flatten().flatten();
        let versioned = files.filter_map(|file| {
            let file_name = file.file_name().into_string().ok()?;
            let version: u32 = file_name.strip_prefix(name)?.strip_prefix('-')?.parse().ok()?;
            Some((version, file.path()))
        });
        versioned.max().map(|(_, file)| file)
    })
}
