//! The folder through which a build's wrappers get their orders and say what they did.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use runahead_files::write_atomically;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::{Builder, TempDir};

use super::Orders;
use crate::Compiler;
use crate::proof::Applied;

/// One successful run of a compiler.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub compiler: Compiler,
    /// Whether it read source code, rather than only linking.
    pub compiles: bool,
    pub optimizes: bool,
    pub lto: bool,
    /// Whether it linked a shared library.
    pub shared: bool,
    pub outputs: Vec<PathBuf>,
    /// A copy of the file that it linked, made before the build could strip it.
    pub unstripped: Option<PathBuf>,
    pub applied: Applied,
}

#[derive(Debug, Clone)]
pub(crate) struct Journal(PathBuf);

impl Journal {
    pub fn create(folder: PathBuf, orders: &Orders) -> Result<Self> {
        fs::create_dir_all(folder.join("entries"))?;
        write(&folder.join("orders"), orders)?;
        Ok(Self(folder))
    }

    pub(super) fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.entry_files().map(|path| read(&path)).collect()
    }

    pub fn entry_files(&self) -> impl Iterator<Item = PathBuf> {
        let files = fs::read_dir(self.0.join("entries")).into_iter().flatten().flatten();
        files.map(|file| file.path()).filter(|path| path.extension() == Some("json".as_ref()))
    }

    pub(super) fn orders(&self) -> Result<Orders> {
        read(&self.0.join("orders"))
    }

    pub(super) fn add(&self, entry: &Entry) -> Result<()> {
        let (_, name) = Builder::new().prefix("run").tempfile_in(self.0.join("entries"))?.keep()?;
        write(&name.with_extension("json"), entry)
    }

    /// Asks each compiler what it is once in a build.
    pub(super) fn compiler(
        &self,
        path: &Path,
        detect: impl FnOnce() -> Result<Compiler>,
    ) -> Result<Compiler> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(path);
        let known = self.0.join(format!("compiler-{hash:x}"));
        read(&known).or_else(|_| {
            let compiler = detect()?;
            write(&known, &compiler).map(|()| compiler)
        })
    }

    pub(super) fn scratch(&self) -> Result<TempDir> {
        Ok(tempfile::tempdir_in(&self.0)?)
    }

    pub(super) fn keep_copy(&self, file: &Path) -> Result<PathBuf> {
        let copy = self.scratch()?.keep().join(file.file_name().unwrap_or_default());
        fs::copy(file, &copy).with_context(|| format!("cannot copy {}", file.display()))?;
        Ok(copy)
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let data = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(serde_json::from_slice(&data)?)
}

fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, |out| Ok(serde_json::to_writer(out, value)?))
        .with_context(|| format!("cannot write {}", path.display()))
}
