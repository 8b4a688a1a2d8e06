//! Registers and a page source in, a trace out.
//!
//! The guest's instructions run as themselves, with each memory operand redirected to a private
//! copy of its page. That happens in a confined [worker](serve) process. The [`Engine`] starts the
//! worker, hands it pages, and trusts nothing that it returns.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod channel;
mod client;
mod page;
mod state;
mod trace;
mod worker;

pub use client::{Engine, Error, Limits};
pub use page::{PAGE_SIZE, Page, PageSource, Rights};
pub use state::{CpuState, Unsupported, check_cpu};
pub use trace::{End, Exit, Segment, Step, Trace};
pub use worker::serve;
