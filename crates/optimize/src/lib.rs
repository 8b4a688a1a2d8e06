//! One command to a faster program: build, record, rebuild with the profile, and prove the gain.
//!
//! A [`Project`] runs the user's own build, while the [`wrapper`] adds the [`flags`] of a
//! [`Recipe`] to each compiler in it. [`optimize`] drives the steps and returns a [`Report`].

mod blend;
mod bolt;
mod compiler;
mod flags;
mod pipeline;
mod process;
mod progress;
mod project;
mod proof;
mod recipe;
mod report;
mod task;
mod tools;
mod training;
mod tune;
mod variant;
mod workshop;
pub mod wrapper;

pub use compiler::{Compiler, Family};
pub use flags::{Flags, Phase, flags, for_shell};
pub use pipeline::{Options, optimize};
pub use process::Interrupted;
pub use project::{Cargo, CargoTarget, Native, Project};
pub use recipe::{Ingredient, Recipe};
pub use report::Report;
pub use task::Task;
pub use tools::find_tool;
