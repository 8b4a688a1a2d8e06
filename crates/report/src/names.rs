//! From an instruction to the functions that it is in.

use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;
use runahead_binary::Binary;
use runahead_recording::{Location, ModuleId};
use runahead_unwind::CodeFile;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Binaries, demangle};

/// An index into [`Names`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FunctionId(pub u32);

/// A function of the source, with all its parts, clones and inlined copies in one module.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Function {
    /// Where its code is.
    pub module: ModuleId,
    /// Demangled, or `file+0xOFFSET` if it has no symbol. It may hold any character.
    pub name: String,
}

/// Names instructions. Each address is looked up once, and each symbol demangled once.
pub struct Names<'a, 's> {
    binaries: &'a Binaries<'s>,
    functions: IndexSet<Function, FxBuildHasher>,
    by_symbol: FxHashMap<(ModuleId, &'s [u8]), FunctionId>,
    by_location: FxHashMap<Location, Rc<[FunctionId]>>,
    /// Read only for modules in which symbols are missing.
    code_files: FxHashMap<ModuleId, CodeFile>,
}

impl<'a, 's> Names<'a, 's> {
    /// No name is looked up yet.
    pub fn new(binaries: &'a Binaries<'s>) -> Self {
        let (functions, by_symbol, by_location, code_files) = Default::default();
        Self { binaries, functions, by_symbol, by_location, code_files }
    }

    /// The files that names come from.
    pub fn binaries(&self) -> &'a Binaries<'s> {
        self.binaries
    }

    /// The function whose code holds `location`, then those inlined there, outermost first.
    pub fn at(&mut self, location: Location) -> Rc<[FunctionId]> {
        if let Some(known) = self.by_location.get(&location) {
            return known.clone();
        }
        let functions: Rc<[_]> = match self.binaries.get(location.module) {
            Some(binary) => self.look_up(binary, location).into(),
            None => [self.unnamed(location)].into(),
        };
        self.by_location.insert(location, functions.clone());
        functions
    }

    fn look_up(&mut self, binary: &Binary<'s>, location: Location) -> Vec<FunctionId> {
        let Location { module, offset } = location;
        let Some(address) = binary.layout().address_of(offset) else {
            return vec![self.unnamed(location)];
        };
        // Damaged debug info costs only the inlined frames.
        let frames = binary.debug_info().and_then(|info| info.frames(address)).unwrap_or_default();
        let symbol = binary.symbols().containing(address);
        let sized = symbol.filter(|symbol| symbol.span.contains(address));
        // Line tables alone give a C++ function only its bare name, so the symbol comes first.
        if let Some(outer) = sized.map(|s| s.name).or(frames.first().map(|frame| frame.name)) {
            let inlined = frames.iter().skip(1).map(|frame| frame.name);
            return [outer]
                .into_iter()
                .chain(inlined)
                .map(|name| self.named(module, name))
                .collect();
        }

        let read = || CodeFile::new(Arc::new(fs::read(binary.path()).unwrap_or_default()));
        let code = self.code_files.entry(module).or_insert_with(read);
        if code.is_stub(offset) {
            return vec![self.named(module, b"[plt]")];
        }
        let start = code.function_at(offset).map_or(offset, |function| function.start);
        // A symbol without a size names only the function that it starts.
        let label =
            binary.layout().address_of(start).and_then(|at| binary.symbols().at(at).first());
        vec![match label {
            Some(label) => self.named(module, label.name),
            None => self.unnamed(Location { module, offset: start }),
        }]
    }

    fn named(&mut self, module: ModuleId, symbol: &'s [u8]) -> FunctionId {
        *self.by_symbol.entry((module, symbol)).or_insert_with(|| {
            let function = Function { module, name: demangle(symbol) };
            FunctionId(self.functions.insert_full(function).0 as u32)
        })
    }

    fn unnamed(&mut self, Location { module, offset }: Location) -> FunctionId {
        let path = &self.binaries.module(module).path;
        let file = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
        // No file can ever explain an offset in the vDSO or in generated code.
        let name = if path.is_absolute() { format!("{file}+{:#x}", offset.0) } else { file.into() };
        FunctionId(self.functions.insert_full(Function { module, name }).0 as u32)
    }
}

impl std::ops::Index<FunctionId> for Names<'_, '_> {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }
}
