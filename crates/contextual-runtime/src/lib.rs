//! The runtime that `-mllvm -profile-context-root=F` calls, in place of compiler-rt's.
//!
//! Each thread counts in a `Forest` of its own. Forests only grow, by compare-and-swap, and nothing
//! takes a lock or calls malloc, so any of this may run in a signal handler, after a fork, or be
//! left by longjmp. A `Snapshot` adds the forests up while their threads run on.
//!
//! All that lives in an arena or a mapping is valid when all its bytes are zero.
//!
//! `--cfg abi` builds the library itself, and `--cfg abi="19"` or `"21"` chooses what it exports.

#![no_std]
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

pub mod abi;
mod detect;
#[path = "../../contextual/src/ctxp/encode.rs"]
mod encode;
mod file;
mod forest;
pub mod lifecycle;
mod memory;
mod node;
mod process;
mod serialize;
mod snapshot;
mod system;
mod table;
mod text;
mod thread;

#[cfg(abi)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    text::fail(b"the runtime has a fault; please report it")
}
