//! A contextual profile in memory.

use std::collections::BTreeMap;

use crate::{Place, ReadError, Tree, ctxp, yaml};

/// The hash that stands for a function's name.
pub type Guid = u64;

/// Counters by function, without contexts. The first counter is the number of entries.
pub type Functions = BTreeMap<Guid, Vec<u64>>;

/// The two forms that LLVM's releases use, in the bitstream and in YAML alike.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// LLVM 19 and 20: trees and nothing else.
    One,
    /// LLVM 21 and 22.
    #[default]
    Four,
}

impl Version {
    /// The one that a major release of LLVM uses, if it is known.
    pub fn of_llvm(release: u32) -> Option<Self> {
        match release {
            19 | 20 => Some(Self::One),
            21 | 22 => Some(Self::Four),
            _ => None,
        }
    }

    /// The number in a file.
    pub fn number(self) -> u64 {
        match self {
            Self::One => ctxp::encode::OLD_VERSION,
            Self::Four => ctxp::encode::VERSION,
        }
    }
}

/// Everything that ran under one root function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Root {
    /// How often the root was entered. compiler-rt includes entries that it did not follow.
    pub total_entries: u64,
    /// The root and its callees.
    pub tree: Tree,
    /// What ran under the root without a known call site: callbacks, signal handlers, and all
    /// that those call.
    pub unhandled: Functions,
}

impl Root {
    /// Without a total, as in version 1, every entry was followed.
    pub(crate) fn new(tree: Tree, total_entries: Option<u64>, unhandled: Functions) -> Self {
        Self { total_entries: total_entries.unwrap_or(tree.root().counters[0]), tree, unhandled }
    }
}

/// A contextual profile. No list of counters in it is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Profile {
    /// The form that it was read in, and is written in.
    pub version: Version,
    /// What ran under each root.
    pub roots: BTreeMap<Guid, Root>,
    /// What ran outside every root.
    pub flat: Functions,
}

impl Profile {
    /// Whether `data` starts as a contextual profile does, in either encoding.
    pub fn recognizes(data: &[u8]) -> bool {
        ctxp::recognizes(data) || yaml::recognizes(data)
    }

    /// Reads the bitstream or YAML.
    pub fn from_bytes(data: &[u8]) -> Result<Self, ReadError> {
        if ctxp::recognizes(data) { ctxp::read(data) } else { yaml::read(data) }
    }

    pub(crate) fn add_root(&mut self, root: Root, place: Place) -> Result<(), ReadError> {
        let guid = root.tree.root().guid;
        match self.roots.insert(guid, root) {
            Some(_) => Err(place.error(format!("root {guid} is listed twice"))),
            None => Ok(()),
        }
    }

    /// Whether it holds no counters.
    pub fn is_empty(&self) -> bool {
        self.roots.is_empty() && self.flat.is_empty()
    }

    /// Every list of counters, with its function.
    pub fn counters(&self) -> impl Iterator<Item = (Guid, &[u64])> {
        let contexts = self.roots.values().flat_map(|root| root.tree.contexts());
        let others = self.roots.values().flat_map(|root| &root.unhandled).chain(&self.flat);
        (contexts.map(|context| (context.guid, context.counters)))
            .chain(others.map(|(&guid, counters)| (guid, &counters[..])))
    }
}
