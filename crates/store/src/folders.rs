//! Symbol folders, in any layout.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use runahead_recording::Identity;
use walkdir::{DirEntry, WalkDir};

use crate::{Facts, Files};

#[derive(Debug)]
pub struct Folders {
    folders: Vec<PathBuf>,
    /// Every ELF file under them. It is made only if the usual names do not lead to a build.
    index: OnceLock<HashMap<Identity, Vec<PathBuf>>>,
}

impl Folders {
    pub fn new(folders: &[PathBuf]) -> Self {
        Self { folders: folders.to_vec(), index: OnceLock::new() }
    }

    pub fn search(&self, build: &Identity, files: &mut Files) {
        let hex = build.hex();
        let (start, rest) = hex.split_at(2);
        // As GDB has them, and as debuginfod's clients do.
        let names = [
            format!(".build-id/{start}/{rest}"),
            format!(".build-id/{start}/{rest}.debug"),
            format!("{hex}/executable"),
            format!("{hex}/debuginfo"),
        ];
        for folder in &self.folders {
            // What a link points to has the better name.
            let paths = names.iter().filter_map(|name| folder.join(name).canonicalize().ok());
            paths.for_each(|path| files.consider(&path, build));
        }
        if !files.is_whole() {
            let paths = self.index.get_or_init(|| self.list()).get(build);
            paths.into_iter().flatten().for_each(|path| files.consider(path, build));
        }
    }

    fn list(&self) -> HashMap<Identity, Vec<PathBuf>> {
        let mut index = HashMap::<_, Vec<_>>::new();
        let walk = |folder| WalkDir::new(folder).follow_links(true).sort_by_file_name();
        for path in self.folders.iter().flat_map(walk).flatten().map(DirEntry::into_path) {
            if let Some(facts) = Facts::of(&path) {
                index.entry(facts.identity).or_default().push(path);
            }
        }
        index
    }
}
