//! A recording as its file lists it, which is quicker to read and to add than hash tables are.

use crate::context::ROOTS;
use crate::merge::Import;
use crate::{
    Branch, ContextId, Contexts, Frame, Identity, Location, Module, ModuleId, Modules, Range,
    Statistics,
};

/// One count.
pub(crate) type Row<T> = (ContextId, T, u64);

/// The checked contents of a recording's file, ready to be added to a [`Sum`](crate::Sum).
#[derive(Debug)]
pub struct Rows {
    pub(crate) modules: Vec<Module>,
    /// The parent and the innermost caller of each context but the roots.
    pub(crate) contexts: Vec<(ContextId, Frame)>,
    pub(crate) ranges: Vec<Row<Range>>,
    pub(crate) branches: Vec<Row<Branch>>,
    pub(crate) time: Vec<Row<Location>>,
    pub(crate) statistics: Statistics,
}

impl Rows {
    pub(crate) fn import(&self, into: (&mut Modules, &mut Contexts), weight: u64) -> Import {
        Import::new(into, self.modules.iter(), self.contexts.iter().copied(), weight)
    }

    /// For each known build that ran, all that its profile is made from: its ranges and time, the
    /// branches into it, and their callers. No count is in two parts; each has all the statistics.
    pub fn by_build(&self) -> impl Iterator<Item = (&Identity, Self)> {
        let mut has_run = vec![false; self.modules.len()];
        let ends = self.branches.iter().map(|row| row.1.to.module);
        let places = self.time.iter().map(|row| row.1.module);
        for module in self.ranges.iter().map(|row| row.1.module).chain(ends).chain(places) {
            has_run[module.0 as usize] = true;
        }
        (0..)
            .zip(&self.modules)
            .filter(move |(id, module)| {
                has_run[*id as usize] && !module.identity.bytes().is_empty()
            })
            .map(|(id, module)| (&module.identity, self.part(ModuleId(id))))
    }

    fn part(&self, module: ModuleId) -> Self {
        let mut needed = vec![false; self.contexts.len() + ROOTS as usize];
        let mut ranges = select(&self.ranges, &mut needed, |range| range.module == module);
        let mut branches = select(&self.branches, &mut needed, |branch| branch.to.module == module);
        let mut time = select(&self.time, &mut needed, |place| place.module == module);
        for (index, (parent, _)) in self.contexts.iter().enumerate().rev() {
            needed[parent.0 as usize] |= needed[index + ROOTS as usize];
        }

        let (mut contexts, mut ids) = (Vec::new(), vec![ContextId::ROOT, ContextId::TRUNCATED]);
        for (&(parent, frame), &is_needed) in self.contexts.iter().zip(&needed[ROOTS as usize..]) {
            ids.push(ContextId(contexts.len() as u32 + ROOTS));
            if is_needed {
                contexts.push((ids[parent.0 as usize], frame));
            }
        }
        (ranges.iter_mut().map(|row| &mut row.0))
            .chain(branches.iter_mut().map(|row| &mut row.0))
            .chain(time.iter_mut().map(|row| &mut row.0))
            .for_each(|context| *context = ids[context.0 as usize]);
        let (modules, statistics) = (self.modules.clone(), self.statistics.clone());
        Self { modules, contexts, ranges, branches, time, statistics }
    }
}

/// The rows to `keep`. Their contexts are marked as `needed`.
fn select<T: Copy>(rows: &[Row<T>], needed: &mut [bool], keep: impl Fn(T) -> bool) -> Vec<Row<T>> {
    let kept = rows.iter().copied().filter(|row| keep(row.1));
    kept.inspect(|row| needed[row.0.0 as usize] = true).collect()
}
