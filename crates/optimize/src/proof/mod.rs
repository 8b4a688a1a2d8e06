//! The evidence for an optimized build: the profile was applied, the output is the same, and it is
//! faster.

mod applied;
mod output;
mod race;

pub(crate) use applied::Applied;
pub(crate) use output::{Agreement, Expected};
pub(crate) use race::{CONFIDENCE, Race, Times};
