//! What a linked ELF file says about its code: symbols, instructions, functions, source lines,
//! inline frames and [`probes`].
//!
//! Opening a file reads its headers and symbols. Everything else is decoded on first use and kept,
//! one symbol, unit or function at a time, so the cost follows the code that is asked about. A
//! [`Binary`] can be shared between threads.
//!
//! ```no_run
//! use runahead_binary::{Binary, LinkedAddress, Storage};
//!
//! let storage = Storage::default();
//! let binary = Binary::open(&storage, "app".as_ref())?;
//! for frame in binary.debug_info()?.frames(LinkedAddress(0x1234))? {
//!     println!("{}:{}", frame.name.escape_ascii(), frame.location.line);
//! }
//! # Ok::<(), runahead_binary::Error>(())
//! ```

mod code;
mod contextual;
mod debug_files;
mod disassembly;
mod dwarf;
mod elf;
mod error;
mod exceptions;
mod kernel_module;
mod likeness;
pub mod probes;
mod span;
mod storage;
mod symbols;

use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use code::{Code, Flow, Instruction};
pub use debug_files::DebugFiles;
pub use disassembly::Disassembler;
pub use dwarf::{
    DebugInfo, FileId, Frame, Function, Position, Scope, SourceFile, SourceLocation, SourceMap,
};
pub use elf::{Layout, Segment};
pub use error::Error;
pub use likeness::Likeness;
pub use runahead_recording::{FileOffset, Identity, LinkedAddress};
pub use span::Span;
pub use storage::Storage;
pub use symbols::{Symbol, Symbols};

/// An executable or shared library. Names borrow from the [`Storage`] that it was opened in.
pub struct Binary<'s> {
    image: elf::Elf<'s>,
    debug_file: Option<elf::Elf<'s>>,
    layout: Layout,
    debug_files: DebugFiles,
    identity: OnceLock<Identity>,
    symbols: Arc<Symbols<'s>>,
    names_from_symbols: bool,
    code: Code<'s>,
    debug_info: OnceLock<Result<DebugInfo<'s>, Error>>,
    probes: OnceLock<Result<Option<probes::Probes<'s>>, Error>>,
}

impl<'s> Binary<'s> {
    /// Opens a file, and any separate debug file that its build id or debug link leads to.
    pub fn open(storage: &'s Storage, path: &Path) -> Result<Self, Error> {
        Self::open_with(storage, path, DebugFiles::default())
    }

    /// The same, with more places to look.
    pub fn open_with(
        storage: &'s Storage,
        path: &Path,
        debug_files: DebugFiles,
    ) -> Result<Self, Error> {
        let image = elf::Elf::open(storage, path)?;
        let debug_file = debug_files.separate(&image)?;
        let with_symbols = debug_file.as_ref().filter(|file| file.has_symbols()).unwrap_or(&image);
        let layout = Layout::read(&image, with_symbols);
        let symbols = Arc::new(Symbols::read(with_symbols));
        let code = Code::new(&image, &symbols)?;
        let (identity, debug_info, probes) = Default::default();
        Ok(Self {
            image,
            debug_file,
            layout,
            debug_files,
            identity,
            symbols,
            names_from_symbols: false,
            code,
            debug_info,
            probes,
        })
    }

    /// Gives a function whose debug info has no linkage name that of its symbol. GCC leaves out
    /// those of C++ functions that are private to their file, yet looks them up in a profile.
    pub fn name_functions_by_symbol(&mut self) {
        (self.names_from_symbols, self.debug_info) = (true, OnceLock::new());
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.image.path
    }

    /// The separate file that its debug info comes from.
    pub fn debug_file(&self) -> Option<&Path> {
        self.debug_file.as_ref().map(|file| file.path.as_path())
    }

    /// What a recording knows this build by.
    pub fn identity(&self) -> Identity {
        self.identity.get_or_init(|| Identity::of_elf(self.image.data)).clone()
    }

    /// Where the file's bytes are loaded.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The symbols of its code.
    pub fn symbols(&self) -> &Symbols<'s> {
        &self.symbols
    }

    /// Its instructions.
    pub fn code(&self) -> &Code<'s> {
        &self.code
    }

    /// Its functions, lines and inline frames. Without DWARF, every look-up finds nothing.
    ///
    /// The first call works in parallel, so make it before sharing the binary in a thread pool.
    pub fn debug_info(&self) -> Result<&DebugInfo<'s>, Error> {
        let file = self.debug_file.as_ref().unwrap_or(&self.image);
        let symbols = self.names_from_symbols.then(|| self.symbols.clone());
        read_once(&self.debug_info, || {
            DebugInfo::read(&self.image, file, &self.debug_files, symbols)
        })
    }

    /// Its pseudo-probes, if it was built with them. The first call works in parallel too.
    pub fn probes(&self) -> Result<Option<&probes::Probes<'s>>, Error> {
        let files = std::iter::once(&self.image).chain(&self.debug_file);
        let mut found =
            files.filter_map(|file| probes::Probes::read(file, &self.symbols).transpose());
        read_once(&self.probes, || found.next().transpose()).map(Option::as_ref)
    }
}

/// Not `get_or_init`: a pool thread that waits in there could steal a job that enters it again.
fn read_once<T>(
    cell: &OnceLock<Result<T, Error>>,
    read: impl FnOnce() -> Result<T, Error>,
) -> Result<&T, Error> {
    if cell.get().is_none() {
        let _ = cell.set(read());
    }
    cell.wait().as_ref().map_err(Clone::clone)
}
