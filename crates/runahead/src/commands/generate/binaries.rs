//! The files that `gen` makes profiles of.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use runahead_binary::{Binary, DebugFiles, Likeness, Storage};
use runahead_files::Printable;
use runahead_recording::Module;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Args {
    /// A program or library that was recorded; repeat it for more [default: all that ran]
    #[arg(long, value_name = "FILE")]
    pub binary: Vec<PathBuf>,
    /// Its debug info, if neither its build id nor its debug link leads there
    #[arg(long, value_name = "FILE", requires = "binary")]
    debug_binary: Option<PathBuf>,
    /// Its package of split debug info [default: its name + `.dwp`]
    #[arg(long, value_name = "FILE", requires = "binary")]
    dwp: Option<PathBuf>,
    /// A folder to search for debug files, before /usr/lib/debug
    #[arg(long, value_name = "DIR")]
    debug_file_directory: Vec<PathBuf>,
    /// Insist that the binary is a Linux kernel; one is recognised without this
    #[arg(long, requires = "binary")]
    kernel: bool,
}

/// Binaries stay open until the command ends.
pub type Opened = &'static Binary<'static>;

/// A path for a message. It may come from a recording, and so from anyone.
pub fn shown(path: &Path) -> String {
    Printable(&path.to_string_lossy()).to_string()
}

impl Args {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.binary.iter().chain(&self.debug_binary).chain(&self.dwp)
    }

    fn open(&self, path: &Path, for_gcc: bool) -> Result<Opened> {
        let files = DebugFiles {
            file: self.debug_binary.clone(),
            package: self.dwp.clone(),
            folders: self.debug_file_directory.clone(),
        };
        let storage = Box::leak(Box::new(Storage::default()));
        let mut binary = Binary::open_with(storage, path, files).with_context(|| shown(path))?;
        if for_gcc {
            binary.name_functions_by_symbol();
        }
        let is_fit = !self.kernel || binary.layout().is_kernel();
        ensure!(is_fit, "{} is no Linux kernel; name vmlinux, or leave out --kernel", shown(path));
        Ok(Box::leak(Box::new(binary)))
    }

    /// Those given with `--binary`, each build once.
    pub fn named(&self, for_gcc: bool) -> Result<Vec<Opened>> {
        ensure!(
            self.binary.len() <= 1 || self.debug_binary.is_none() && self.dwp.is_none(),
            "--debug-binary and --dwp belong to one --binary; use --debug-file-directory"
        );
        let mut opened: Vec<Opened> = Vec::new();
        for path in &self.binary {
            let binary = self.open(path, for_gcc)?;
            if opened.iter().all(|other| other.identity() != binary.identity()) {
                opened.push(binary);
            }
        }
        Ok(opened)
    }

    /// The file that `module` was, if it is still there. A warning says if it is not.
    pub fn recorded(&self, module: &Module, for_gcc: bool) -> Option<Opened> {
        if !module.is_file() {
            return None;
        }
        let binary = self.open(&module.path, for_gcc).ok();
        let binary = binary.filter(|binary| binary.likeness(module) == Likeness::Same);
        if binary.is_none() {
            eprintln!("runahead: warning: {module} is gone or rebuilt; name a copy with --binary");
        }
        // The system's libraries are not about to be rebuilt, and their names could clash.
        let folder = Path::new(DebugFiles::SYSTEM_FOLDER);
        let is_asked_for = self.debug_file_directory.iter().any(|named| named == folder);
        binary.filter(|binary| {
            is_asked_for || !binary.debug_file().is_some_and(|file| file.starts_with(folder))
        })
    }
}
