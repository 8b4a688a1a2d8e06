//! The threads, stops and memory of live processes.
//!
//! A thread is traced only for the length of one stop. In between, nothing is attached to it, so
//! signals, job control, set-user-id programs and debuggers work as they do alone.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod bystander;
mod clock_data;
pub mod front;
mod launch;
mod maps;
mod memory;
pub mod procfs;
mod refusal;
pub mod scheduling;
pub mod signals;
mod stop;

pub use launch::{Launched, close_inherited, end_like, release_if_ended};
pub use maps::Region;
pub use memory::Memory;
pub use procfs::Thread;
pub use refusal::{Refusal, check_access, check_own_children};
pub use stop::{Fragility, Missed, Registers, Sibling, Stopped, Stopper, Target};
