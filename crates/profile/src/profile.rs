//! A whole profile: its functions, names and kind.

use std::cmp::{Ordering, Reverse};

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use crate::{Location, Name, Names, Samples, Suffixes, canonical_name};

/// A caller, and the place in it of the call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Frame {
    /// The calling function.
    pub name: Name,
    /// The call site.
    pub location: Location,
}

/// What a top-level record is about: a function, as called through a chain of callers.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Context {
    /// Outermost first. Empty unless the profile is context-sensitive.
    pub callers: Box<[Frame]>,
    /// The function itself.
    pub name: Name,
}

impl From<Name> for Context {
    fn from(name: Name) -> Self {
        Self { callers: Box::default(), name }
    }
}

impl Context {
    /// The callers, then the function itself at location 0.
    pub fn frames(&self) -> impl Iterator<Item = Frame> + '_ {
        let leaf = Frame { name: self.name, location: Location::default() };
        self.callers.iter().copied().chain([leaf])
    }

    /// Replaces each name.
    pub(crate) fn rename(&mut self, rename: impl Fn(Name) -> Name) {
        self.name = rename(self.name);
        self.callers.iter_mut().for_each(|frame| frame.name = rename(frame.name));
    }

    /// The order of files: frame by frame, a prefix first.
    pub fn compare(&self, other: &Self, names: &Names) -> Ordering {
        match self.frames().zip(other.frames()).find(|(a, b)| a != b) {
            Some((a, b)) => names.compare(a.name, b.name).then(a.location.cmp(&b.location)),
            None => self.callers.len().cmp(&other.callers.len()),
        }
    }

    /// The context as `main:3.1 @ parse:2 @ leaf`.
    pub fn display(&self, names: &Names) -> String {
        let mut text = Vec::new();
        crate::write::put_context(&mut text, self, names);
        String::from_utf8_lossy(&text).into_owned()
    }
}

/// Properties of a whole profile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Kind {
    /// Records are keyed by calling context.
    pub context_sensitive: bool,
    /// Locations are pseudo-probes, and functions have checksums.
    pub probe_based: bool,
    /// The attributes hold inlining decisions.
    pub pre_inlined: bool,
    /// Discriminators are flow-sensitive.
    pub flow_sensitive: bool,
    /// A function without samples is unknown, not cold.
    pub partial: bool,
    /// Names had `.__uniq.` suffixes when they were hashed. Plain names speak for themselves.
    pub unique_suffixes: bool,
}

/// Two profiles whose counts mean different things.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum KindMismatch {
    /// Only one is context-sensitive.
    #[error(
        "context-sensitive and other profiles cannot be mixed; convert the context-sensitive one \
         with `merge --convert-sample-profile-layout=nest`"
    )]
    Contexts,
    /// Only one is probe-based.
    #[error(
        "probe-based and line-based profiles cannot be mixed; record builds with the same flags"
    )]
    Probes,
}

impl Kind {
    /// Whether profiles of the two kinds can be added or compared.
    pub fn matches(self, other: Self) -> Result<(), KindMismatch> {
        if self.probe_based != other.probe_based {
            Err(KindMismatch::Probes)
        } else if self.context_sensitive != other.context_sensitive {
            Err(KindMismatch::Contexts)
        } else {
            Ok(())
        }
    }
}

pub(crate) type Functions = IndexMap<Context, Samples, FxBuildHasher>;

/// A sample profile of any kind, independent of its file format.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    /// The names of functions, call targets and vtables.
    pub names: Names,
    /// What kind of profile this is.
    pub kind: Kind,
    /// The symbol list: every function in the profiled binary, so that the compiler can tell cold
    /// ones from new ones. Any order; repeats are harmless.
    pub symbols: Vec<Name>,
    pub(crate) functions: Functions,
}

impl Profile {
    /// The record of a [`Name`] or a [`Context`], starting empty.
    pub fn function_mut(&mut self, context: impl Into<Context>) -> &mut Samples {
        self.functions.entry(context.into()).or_default()
    }

    /// The record of a [`Name`] or a [`Context`].
    pub fn function(&self, context: impl Into<Context>) -> Option<&Samples> {
        self.functions.get(&context.into())
    }

    /// The record of the function with this name or its hash, without callers.
    pub fn find(&self, name: impl AsRef<[u8]>) -> Option<&Samples> {
        self.function(self.names.find(name)?)
    }

    /// The record that a compiler would use for the symbol `name`, whose suffixes may differ.
    pub fn find_canonical(&self, name: impl AsRef<[u8]>) -> Option<&Samples> {
        let find = |suffixes| self.find(canonical_name(name.as_ref(), suffixes));
        [Suffixes::KeepAll, Suffixes::KeepUnique, Suffixes::DropSelected].into_iter().find_map(find)
    }

    /// The records, in the order they were added.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = (&Context, &Samples)> {
        self.functions.iter()
    }

    /// The records, for changing their counts.
    pub fn functions_mut(&mut self) -> impl ExactSizeIterator<Item = (&Context, &mut Samples)> {
        self.functions.iter_mut()
    }

    /// The records in the order of files: by falling total, then by name.
    pub fn hottest_first(&self) -> Vec<(&Context, &Samples)> {
        let mut order: Vec<_> =
            self.functions().map(|record| (Reverse(record.1.total), record)).collect();
        order.par_sort_unstable_by(|(a, (first, _)), (b, (second, _))| {
            a.cmp(b).then_with(|| first.compare(second, &self.names))
        });
        order.into_iter().map(|(_, record)| record).collect()
    }

    /// Removes the records for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&Names, &Context, &mut Samples) -> bool) {
        self.functions.retain(|context, samples| keep(&self.names, context, samples));
    }

    /// Removes and returns every record.
    pub fn take_functions(&mut self) -> impl Iterator<Item = (Context, Samples)> + use<> {
        std::mem::take(&mut self.functions).into_iter()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    /// Whether `test` holds for any function or inlinee.
    pub fn any(&self, mut test: impl FnMut(&Samples) -> bool) -> bool {
        self.functions.values().any(|samples| {
            let mut found = false;
            samples.walk(&mut |samples| found |= test(samples));
            found
        })
    }
}
