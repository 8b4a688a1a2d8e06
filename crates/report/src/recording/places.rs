//! From an instruction to the functions and lines that it comes from.

use std::sync::Arc;

use indexmap::IndexSet;
use runahead_binary::{Binary, FileId, LinkedAddress, Position, SourceMap, Span, Symbol};
use runahead_files::Contents;
use runahead_recording::{Location, ModuleId};
use runahead_unwind::CodeFile;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::functions::file_name;
use crate::listing::Line;
use crate::sources::Origin;
use crate::{Binaries, FunctionId, Functions, demangle};

/// What calls into other files pass through.
pub(super) const STUB_NAME: &str = "[plt]";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ScopeId(u32);

/// A line of a function, or of one inlined copy of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub scope: ScopeId,
    pub line: Option<Line>,
}

/// A function, or one inlined copy of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    pub function: FunctionId,
    /// The call that it replaced.
    pub caller: Option<Place>,
    /// The function whose machine code holds it.
    pub host: FunctionId,
}

#[derive(Default)]
pub(crate) struct Places {
    scopes: IndexSet<Scope, FxBuildHasher>,
    pub files: IndexSet<Origin, FxBuildHasher>,
}

impl Places {
    pub fn scope(&self, place: Place) -> &Scope {
        &self.scopes[place.scope.0 as usize]
    }

    /// The place and the inlined calls around it, innermost first.
    pub fn outwards(&self, place: Place) -> impl Iterator<Item = Place> {
        std::iter::successors(Some(place), |&place| self.scope(place).caller)
    }

    fn intern(&mut self, function: FunctionId, caller: Option<Place>) -> ScopeId {
        let host = caller.map_or(function, |caller| self.scope(caller).host);
        ScopeId(self.scopes.insert_full(Scope { function, caller, host }).0 as u32)
    }
}

/// Of a symbol's aliases, the one that callers write: `malloc` rather than `__GI___libc_malloc`.
fn public_name<'s>(binary: &Binary<'s>, symbol: &Symbol<'s>) -> &'s [u8] {
    let aliases = binary.symbols().at(symbol.span.start).iter().filter(|it| it.span == symbol.span);
    let underscores = |name: &[u8]| name.iter().take_while(|&&byte| byte == b'_').count();
    let name = aliases.min_by_key(|it| (it.is_local, underscores(it.name))).unwrap_or(symbol).name;
    // A full symbol table has versions in its names.
    let version = name.iter().position(|&byte| byte == b'@').filter(|&at| at > 0);
    &name[..version.unwrap_or(name.len())]
}

/// The code that was last asked about, over which the outermost function stays the same.
struct Stretch<'a, 's> {
    module: ModuleId,
    span: Span,
    map: Option<SourceMap<'a, 's>>,
    /// By the map's index of the scope.
    scopes: FxHashMap<u32, ScopeId>,
}

/// Finds places. Asking in address order is fastest.
pub(super) struct Locator<'a, 's, 'f> {
    pub places: Places,
    binaries: &'a Binaries<'s>,
    functions: &'f mut Functions,
    by_symbol: FxHashMap<(ModuleId, &'s [u8]), FunctionId>,
    files: FxHashMap<(ModuleId, FileId), Option<u32>>,
    module_names: FxHashMap<ModuleId, Arc<str>>,
    /// Read only for modules in which symbols are missing.
    code_files: FxHashMap<ModuleId, CodeFile>,
    stretch: Option<Stretch<'a, 's>>,
}

impl<'a, 's, 'f> Locator<'a, 's, 'f> {
    pub fn new(binaries: &'a Binaries<'s>, functions: &'f mut Functions) -> Self {
        let (places, by_symbol, files, module_names, code_files, stretch) = Default::default();
        Self { places, binaries, functions, by_symbol, files, module_names, code_files, stretch }
    }

    pub fn at(&mut self, location: Location) -> Place {
        let binary = self.binaries.get(location.module);
        let address = binary.and_then(|binary| binary.layout().address_of(location.offset));
        let (Some(binary), Some(address)) = (binary, address) else {
            let function = self.unnamed(location);
            return Place { scope: self.places.intern(function, None), line: None };
        };
        let last = self.stretch.take();
        let last =
            last.filter(|last| last.module == location.module && last.span.contains(address));
        let mut stretch = last.unwrap_or_else(|| self.stretch_at(binary, location, address));
        let place = match &mut stretch.map {
            Some(map) => {
                let position = map.position(address);
                self.place_of(binary, &mut stretch, position)
            }
            None => Place { scope: stretch.scopes[&0], line: None },
        };
        self.stretch = Some(stretch);
        place
    }

    fn stretch_at(
        &mut self,
        binary: &'a Binary<'s>,
        location: Location,
        address: LinkedAddress,
    ) -> Stretch<'a, 's> {
        // Damaged debug info costs only the lines and inlined frames.
        let described = binary.debug_info().ok().and_then(|info| {
            let (function, span) = info.function_at(address).ok()??;
            Some((function.name, span, info.source_map(function).ok()?))
        });
        let symbol = binary.symbols().containing(address).filter(|s| s.span.contains(address));
        // Line tables alone give a C++ function only its bare name, so the symbol comes first.
        let name = symbol
            .map(|symbol| public_name(binary, symbol))
            .or(described.as_ref().map(|found| found.0));
        let function = match name {
            Some(name) => self.named(location.module, name),
            None => self.without_symbol(binary, location),
        };
        let ends = [symbol.map(|symbol| symbol.span), described.as_ref().map(|found| found.1)];
        let end = ends.into_iter().flatten().map(|span| span.end).min();
        Stretch {
            module: location.module,
            span: Span { start: address, end: end.unwrap_or(address) },
            map: described.map(|found| found.2),
            scopes: [(0, self.places.intern(function, None))].into_iter().collect(),
        }
    }

    fn place_of(
        &mut self,
        binary: &Binary<'s>,
        stretch: &mut Stretch<'a, 's>,
        position: Position,
    ) -> Place {
        let described = stretch.map.as_ref().map_or(&[][..], SourceMap::scopes);
        let (mut unknown, mut next) = (Vec::new(), position);
        while !stretch.scopes.contains_key(&next.scope) {
            unknown.push(next);
            next = described[next.scope as usize].caller.expect("only scope 0 has no caller");
        }
        let line = self.line(binary, stretch.module, next);
        let mut place = Place { scope: stretch.scopes[&next.scope], line };
        for position in unknown.into_iter().rev() {
            let function = self.named(stretch.module, described[position.scope as usize].name);
            let scope = self.places.intern(function, Some(place));
            stretch.scopes.insert(position.scope, scope);
            place = Place { scope, line: self.line(binary, stretch.module, position) };
        }
        place
    }

    fn line(&mut self, binary: &Binary, module: ModuleId, position: Position) -> Option<Line> {
        let file = *self.files.entry((module, position.location.file)).or_insert_with(|| {
            let file = binary.debug_info().ok()?.source_file(position.location.file)?;
            Some(self.places.files.insert_full(Origin::new(file, binary)).0 as u32)
        });
        Some(Line { file: file?, number: position.location.line })
    }

    fn without_symbol(&mut self, binary: &Binary<'s>, location: Location) -> FunctionId {
        let Location { module, offset } = location;
        let code = self.code_files.entry(module).or_insert_with(|| {
            let contents = Contents::open(binary.path()).unwrap_or_else(|_| Vec::new().into());
            CodeFile::new(Arc::new(contents))
        });
        if code.is_stub(offset) {
            return self.named(module, STUB_NAME.as_bytes());
        }
        let start = code.function_at(offset).map_or(offset, |function| function.start);
        // A symbol without a size names only the function that it starts.
        match binary.layout().address_of(start).and_then(|at| binary.symbols().at(at).first()) {
            Some(label) => self.named(module, label.name),
            None => self.unnamed(Location { module, offset: start }),
        }
    }

    fn module_name(&mut self, module: ModuleId) -> Arc<str> {
        let name = || file_name(&self.binaries.module(module).path).into();
        self.module_names.entry(module).or_insert_with(name).clone()
    }

    fn named(&mut self, module: ModuleId, symbol: &'s [u8]) -> FunctionId {
        if let Some(&known) = self.by_symbol.get(&(module, symbol)) {
            return known;
        }
        let file = self.module_name(module);
        let function = self.functions.intern(&demangle(symbol), &file);
        self.by_symbol.insert((module, symbol), function);
        function
    }

    fn unnamed(&mut self, Location { module, offset }: Location) -> FunctionId {
        let file = self.module_name(module);
        // No file can ever explain an offset in the vDSO or in generated code.
        match self.binaries.module(module).path.is_absolute() {
            true => self.functions.intern(&format!("{file}+{:#x}", offset.0), &file),
            false => self.functions.intern(&file, &file),
        }
    }
}
