//! The functions that a report speaks of.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use runahead_files::Printable;
use rustc_hash::FxBuildHasher;

/// An index into [`Functions`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
pub struct FunctionId(pub u32);

/// A function of the source, with all its overloads, parts, clones and inlined copies in one
/// module. Control characters are already escaped, so no writer can pass them on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Function {
    /// Demangled, or `file+0xOFFSET` if it has no symbol.
    pub name: Arc<str>,
    /// The name of the file that holds its code. A compiler's profile does not say.
    pub module: Arc<str>,
}

/// A name, and perhaps a module.
type Key = (Arc<str>, Option<Arc<str>>);

/// Gives each function an id.
#[derive(Debug, Default)]
pub struct Functions {
    /// The module is part of the key only if `across_modules` is false.
    all: IndexMap<Key, Function, FxBuildHasher>,
    across_modules: bool,
}

impl Functions {
    /// Matches functions by name alone, since two builds may have any file names.
    pub(crate) fn across_modules() -> Self {
        Self { across_modules: true, ..Self::default() }
    }

    pub(crate) fn intern(&mut self, name: &str, module: &Arc<str>) -> FunctionId {
        let name: Arc<str> = printable(name).into();
        let entry = self.all.entry((name.clone(), (!self.across_modules).then(|| module.clone())));
        let id = FunctionId(entry.index() as u32);
        entry.or_insert_with(|| Function { name, module: module.clone() });
        id
    }

    /// Every function, in order of id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (FunctionId, &Function)> {
        self.all.values().enumerate().map(|(index, function)| (FunctionId(index as u32), function))
    }
}

impl std::ops::Index<FunctionId> for Functions {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.all[id.0 as usize]
    }
}

pub(crate) fn printable(text: &str) -> String {
    match text.contains(char::is_control) {
        true => Printable(text).to_string(),
        false => text.to_owned(),
    }
}

/// The last part of `path`, fit to show.
pub(crate) fn file_name(path: &Path) -> String {
    printable(&path.file_name().unwrap_or(path.as_os_str()).to_string_lossy())
}
