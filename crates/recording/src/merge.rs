//! Adding one recording to another.

use crate::{Branch, ContextId, Frame, Location, ModuleId, Range, Recording};

impl Recording {
    /// Adds `other`, with its counts multiplied by `weight`. Any order or grouping of merges
    /// writes the same file.
    pub fn merge(&mut self, other: &Self, weight: u64) {
        let modules: Vec<_> =
            other.modules.iter().map(|(_, module)| self.modules.intern(module.clone())).collect();
        let mut contexts = vec![ContextId::ROOT, ContextId::TRUNCATED];
        for (_, parent, frame) in other.contexts.iter() {
            contexts
                .push(self.contexts.child(contexts[parent.0 as usize], frame.renumber(&modules)));
        }
        let context = |id: ContextId| contexts[id.0 as usize];
        for (id, range, count) in other.ranges.iter() {
            self.ranges.add(context(id), range.renumber(&modules), count.saturating_mul(weight));
        }
        for (id, branch, count) in other.branches.iter() {
            self.branches.add(context(id), branch.renumber(&modules), count.saturating_mul(weight));
        }
        for (id, location, count) in other.time.iter() {
            self.time.add(context(id), location.renumber(&modules), count.saturating_mul(weight));
        }
        self.statistics.merge(&other.statistics);
    }
}

/// Something that names modules by id.
pub(crate) trait Renumber: Copy {
    /// The same thing, where module `i` has become `modules[i]`.
    fn renumber(self, modules: &[ModuleId]) -> Self;
}

impl Renumber for Location {
    fn renumber(self, modules: &[ModuleId]) -> Self {
        Self { module: modules[self.module.0 as usize], ..self }
    }
}

impl Renumber for Range {
    fn renumber(self, modules: &[ModuleId]) -> Self {
        Self { module: modules[self.module.0 as usize], ..self }
    }
}

impl Renumber for Branch {
    fn renumber(self, modules: &[ModuleId]) -> Self {
        Self { from: self.from.renumber(modules), to: self.to.renumber(modules) }
    }
}

impl Renumber for Frame {
    fn renumber(self, modules: &[ModuleId]) -> Self {
        Self { after_call: self.after_call.renumber(modules), ..self }
    }
}
