//! Tests that run the `runahead` binary as a user would. They are one binary, with a module per
//! subject, because linking is slow.

mod support;

mod contextual;
mod fleet;
mod folded;
mod generate;
mod layers;
mod optimize;
mod perf;
mod profiles;
mod record;
mod report;
mod stacks;
mod usage;
