//! The files that `gen` makes profiles of.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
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
    #[arg(long, value_name = "DIR", value_parser = PathBufValueParser::new().try_map(folder))]
    debug_file_directory: Vec<PathBuf>,
    /// Insist that the binary is a Linux kernel; one is recognised without this
    #[arg(long, requires = "binary")]
    kernel: bool,
    /// Take only the builds of the program or library with this file name; repeat it for more
    #[arg(long, value_name = "NAME", conflicts_with_all = ["binary"])]
    program: Vec<OsString>,
    #[command(flatten)]
    store: crate::store::Flags,
}

fn folder(path: PathBuf) -> Result<PathBuf, &'static str> {
    if path.is_dir() { Ok(path) } else { Err("it is no folder") }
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

    fn open(&self, path: &Path, debug: Option<PathBuf>, for_gcc: bool) -> Result<Opened> {
        let files = DebugFiles {
            file: self.debug_binary.clone().or(debug.filter(|debug| debug != path)),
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
            let mut binary = self.open(path, None, for_gcc)?;
            let module = Module { identity: binary.identity(), path: path.clone() };
            if let Some(debug) = self.store.find(&module)?.debug.filter(|debug| debug != path) {
                binary = self.open(path, Some(debug), for_gcc)?;
            }
            if opened.iter().all(|other| other.identity() != binary.identity()) {
                opened.push(binary);
            }
        }
        Ok(opened)
    }

    /// Fails if a name that was asked for is not that of any of `modules`.
    pub fn expect_among(&self, modules: &[&Module]) -> Result<()> {
        let names = Vec::from_iter(modules.iter().filter_map(|module| module.path.file_name()));
        if let Some(absent) = self.program.iter().find(|name| !names.contains(&name.as_os_str())) {
            let busiest = Vec::from_iter(names.iter().take(10).map(|name| shown(name.as_ref())));
            bail!("no file named {} ran; the busiest are {}", absent.display(), busiest.join(", "));
        }
        Ok(())
    }

    /// The file that `module` was, if it is wanted and can be found. A warning says if it cannot.
    pub fn recorded(&self, module: &Module, for_gcc: bool) -> Result<Option<Opened>> {
        let is_it = |name: &OsString| module.path.file_name() == Some(name);
        if !self.program.is_empty() && !self.program.iter().any(is_it) {
            return Ok(None);
        }
        if !module.is_file() {
            return Ok(None);
        }
        let found = self.store.find(module)?;
        let binary = match found.executable {
            Some(path) => Some(self.open(&path, found.debug, for_gcc)?),
            None => self.open(&module.path, None, for_gcc).ok(),
        };
        let binary = binary.filter(|binary| binary.likeness(module) == Likeness::Same);
        if binary.is_none() {
            eprintln!(
                "runahead: warning: {module} is gone or rebuilt; name a copy with --binary, \
                 --symbol-dir or --debuginfod"
            );
        }
        // The system's libraries are not about to be rebuilt, and their names could clash.
        let folder = Path::new(DebugFiles::SYSTEM_FOLDER);
        let is_asked_for = self.debug_file_directory.iter().any(|named| named == folder);
        Ok(binary.filter(|binary| {
            is_asked_for || !binary.debug_file().is_some_and(|file| file.starts_with(folder))
        }))
    }
}
