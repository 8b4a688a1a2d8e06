//! Compares the speed of commands on a machine whose own speed drifts.
//!
//! Commands are timed in *rounds*, one run of each, and compared only within a round, so that
//! drift cancels. [`in_turn`] and [`on_one_core`] run a round; [`speedup`] turns the times of many
//! rounds into an [`Estimate`].

mod rounds;
mod statistics;
mod usage;

pub use rounds::{in_turn, on_one_core, shuffled};
pub use statistics::{Estimate, geometric_mean, median, speedup};
pub use usage::{Running, Usage, run};
