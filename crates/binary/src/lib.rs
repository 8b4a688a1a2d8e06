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
mod dwarf;
mod elf;
mod error;
pub mod probes;
mod span;
mod storage;
mod symbols;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use code::{Code, Flow, Instruction};
pub use dwarf::{
    DebugInfo, FileId, Frame, Function, Position, Scope, SourceFile, SourceLocation, SourceMap,
};
pub use elf::{Layout, Segment};
pub use error::Error;
pub use runahead_recording::{FileOffset, Identity, LinkedAddress};
pub use span::Span;
pub use storage::Storage;
pub use symbols::{Symbol, Symbols};

/// An executable or shared library. Names borrow from the [`Storage`] that it was opened in.
pub struct Binary<'s> {
    path: PathBuf,
    image: elf::Elf<'s>,
    debug_file: Option<elf::Elf<'s>>,
    layout: Layout,
    symbols: Symbols<'s>,
    code: Code<'s>,
    debug_info: OnceLock<Result<DebugInfo<'s>, Error>>,
    probes: OnceLock<Result<Option<probes::Probes<'s>>, Error>>,
}

impl<'s> Binary<'s> {
    /// Opens a file that holds its own symbols and debug info, if it has any.
    pub fn open(storage: &'s Storage, path: &Path) -> Result<Self, Error> {
        Self::open_with_debug_file(storage, path, None)
    }

    /// Opens a file whose symbols and debug info may have been moved to `debug_file`.
    pub fn open_with_debug_file(
        storage: &'s Storage,
        path: &Path,
        debug_file: Option<&Path>,
    ) -> Result<Self, Error> {
        let image = elf::Elf::open(storage, path)?;
        let debug_file = debug_file.map(|path| image.open_debug_file(path)).transpose()?;
        let layout = Layout::read(&image);
        let symbols =
            Symbols::read(debug_file.as_ref().filter(|file| file.has_symbols()).unwrap_or(&image));
        let code = Code::new(&image, &symbols)?;
        let (debug_info, probes) = Default::default();
        Ok(Self {
            path: path.to_owned(),
            image,
            debug_file,
            layout,
            symbols,
            code,
            debug_info,
            probes,
        })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What a recording knows this build by.
    pub fn identity(&self) -> Identity {
        Identity::of_elf(self.image.data)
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
        read_once(&self.debug_info, || DebugInfo::read(file, self.image.code_spans()))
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
