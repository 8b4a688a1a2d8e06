//! Sampling policy: joins the tracer, the engine and the unwinder into a recording.
//!
//! A [`Session`] ticks at random times. At each tick the census picks a running thread, a new
//! thread of ours takes the sample in one of the lanes, and the pace sets the next gap by its cost.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod census;
mod code;
mod job;
mod lanes;
mod pace;
mod sample;
mod sampler;
mod scope;
mod session;
mod space;
mod spool;
mod tally;
mod total;
mod verify;

use std::path::PathBuf;
use std::process::Command;

pub use job::shield;
pub use runahead_engine::serve as serve_as_worker;
pub use runahead_tracer::{Refusal, check_own_children, close_inherited, end_like};
pub use scope::{Scope, ScopeError};
pub use session::{Ended, Session};
pub use spool::{Added, Spool};

/// How to record.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// The slowdown to aim at: 0.1 makes the program take a tenth longer.
    pub overhead: f64,
    /// Keep each pause under a millisecond, at some cost in data.
    pub short_pauses: bool,
    /// Step the real thread through each burst, and count where it departs.
    pub verify: bool,
    /// Gives a command that calls [`serve_as_worker`].
    pub worker: fn() -> Command,
}

/// Why nothing can be recorded.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Cpu(#[from] runahead_engine::Unsupported),
    #[error(transparent)]
    Worker(#[from] runahead_engine::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("cannot start {}: {cause}; check its path and that it is executable", program.display())]
    Start { program: PathBuf, cause: std::io::Error },
    #[error("/proc does not show this process; mount the /proc of this pid namespace")]
    NoProc,
    #[error("cannot watch the command: {0}")]
    Watch(#[from] std::io::Error),
}
