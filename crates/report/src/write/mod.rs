//! A module for each form that a report takes.

pub mod firefox;
pub mod folded;
pub mod html;
pub mod numbers;
pub mod pprof;
pub mod terminal;
