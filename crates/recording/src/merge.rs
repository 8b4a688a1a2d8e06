//! Adding one recording to another.

use std::hash::Hash;

use crate::rows::Row;
use crate::{
    Branch, ContextId, Contexts, Counts, Frame, Location, Module, ModuleId, Modules, Range,
    Recording, Rows,
};

impl Recording {
    /// Adds `other`, with its counts multiplied by `weight`. Any order or grouping of merges
    /// writes the same file.
    pub fn merge(&mut self, other: &Self, weight: u64) {
        let import = Import::new(
            (&mut self.modules, &mut self.contexts),
            other.modules.iter().map(|(_, module)| module),
            other.contexts.iter().map(|(_, parent, frame)| (parent, frame)),
            weight,
        );
        self.ranges.extend(other.ranges.iter().map(|row| import.row(row)));
        self.branches.extend(other.branches.iter().map(|row| import.row(row)));
        self.time.extend(other.time.iter().map(|row| import.row(row)));
        self.statistics.merge(&other.statistics);
    }
}

impl From<Rows> for Recording {
    fn from(rows: Rows) -> Self {
        let (mut modules, mut contexts) = Default::default();
        let import = rows.import((&mut modules, &mut contexts), 1);
        Self {
            modules,
            contexts,
            ranges: import.counts(rows.ranges),
            branches: import.counts(rows.branches),
            time: import.counts(rows.time),
            statistics: rows.statistics,
        }
    }
}

impl<T: Copy + Eq + Hash> Extend<Row<T>> for Counts<T> {
    fn extend<I: IntoIterator<Item = Row<T>>>(&mut self, rows: I) {
        rows.into_iter().for_each(|(context, item, count)| self.add(context, item, count));
    }
}

/// Turns the rows of one recording into rows of another.
pub(crate) struct Import {
    modules: Vec<ModuleId>,
    contexts: Vec<ContextId>,
    weight: u64,
}

impl Import {
    /// Adds the modules and contexts that `into` lacks.
    pub fn new<'a>(
        into: (&mut Modules, &mut Contexts),
        modules: impl Iterator<Item = &'a Module>,
        tree: impl Iterator<Item = (ContextId, Frame)>,
        weight: u64,
    ) -> Self {
        let modules: Vec<_> = modules.map(|module| into.0.intern(module.clone())).collect();
        let mut contexts = vec![ContextId::ROOT, ContextId::TRUNCATED];
        for (parent, frame) in tree {
            contexts.push(into.1.child(contexts[parent.0 as usize], frame.renumber(&modules)));
        }
        Self { modules, contexts, weight }
    }

    #[inline]
    pub fn row<T: Renumber>(&self, (context, item, count): Row<T>) -> Row<T> {
        let count = count.saturating_mul(self.weight);
        (self.contexts[context.0 as usize], item.renumber(&self.modules), count)
    }

    fn counts<T: Renumber + Eq + Hash>(&self, rows: Vec<Row<T>>) -> Counts<T> {
        let mut counts = Counts::default();
        counts.0.reserve(rows.len());
        counts.extend(rows.into_iter().map(|row| self.row(row)));
        counts
    }
}

/// Something that names modules by id.
pub(crate) trait Renumber: Copy {
    /// The same thing, where module `i` has become `modules[i]`.
    fn renumber(self, modules: &[ModuleId]) -> Self;
}

impl Renumber for Location {
    #[inline]
    fn renumber(self, modules: &[ModuleId]) -> Self {
        Self { module: modules[self.module.0 as usize], ..self }
    }
}

impl Renumber for Range {
    #[inline]
    fn renumber(self, modules: &[ModuleId]) -> Self {
        Self { module: modules[self.module.0 as usize], ..self }
    }
}

impl Renumber for Branch {
    #[inline]
    fn renumber(self, modules: &[ModuleId]) -> Self {
        Self { from: self.from.renumber(modules), to: self.to.renumber(modules) }
    }
}

impl Renumber for Frame {
    #[inline]
    fn renumber(self, modules: &[ModuleId]) -> Self {
        Self { after_call: self.after_call.renumber(modules), ..self }
    }
}
