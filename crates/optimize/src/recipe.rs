//! What a build adds to the profile itself.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Compiler, Family};

/// A choice that helps some programs. None changes results, or the CPUs that a binary runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Ingredient {
    /// LLVM's cost-benefit inlining.
    Inlining,
    /// Link-time optimization.
    Lto,
    /// Pseudo-probes and calling contexts in place of source lines.
    Probes,
    /// `-O3` in place of `-O2`.
    O3,
    /// Calls to shared libraries that skip the procedure linkage table.
    NoPlt,
    /// Cold blocks moved out of their functions. For Rust, also functions aligned to cache lines.
    Layout,
    /// The linked binary laid out again from a second recording.
    Bolt,
}

impl Ingredient {
    pub(crate) fn suits(self, compiler: &Compiler) -> bool {
        match compiler.family {
            Family::Clang => true,
            Family::Gcc => matches!(self, Self::Lto | Self::O3 | Self::NoPlt | Self::Bolt),
            Family::Rustc => matches!(self, Self::Lto | Self::Layout | Self::Bolt),
        }
    }
}

impl fmt::Display for Ingredient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Inlining => "inlining",
            Self::Lto => "LTO",
            Self::Probes => "probes",
            Self::O3 => "-O3",
            Self::NoPlt => "no PLT",
            Self::Layout => "layout",
            Self::Bolt => "BOLT",
        })
    }
}

/// A set of ingredients. The default has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe(BTreeSet<Ingredient>);

impl Recipe {
    /// This recipe and one more ingredient.
    pub fn with(&self, ingredient: Ingredient) -> Self {
        Self(self.0.iter().copied().chain([ingredient]).collect())
    }

    /// Whether it has `ingredient`.
    pub fn has(&self, ingredient: Ingredient) -> bool {
        self.0.contains(&ingredient)
    }

    /// The ingredients that the profiling build must share. Recipes that agree here share a profile.
    pub(crate) fn for_profiling(&self, is_cargo: bool) -> Self {
        let shared = |ingredient: &Ingredient| match ingredient {
            // Cargo hashes it into symbol names, and the pre-inliner goes by the sizes that it gives.
            Ingredient::Lto => is_cargo || self.has(Ingredient::Probes),
            other => *other == Ingredient::Probes,
        };
        Self(self.0.iter().copied().filter(shared).collect())
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("profile")?;
        self.0.iter().try_for_each(|ingredient| write!(f, " + {ingredient}"))
    }
}
