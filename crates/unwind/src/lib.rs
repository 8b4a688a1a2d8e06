//! Call stacks of x86-64 Linux threads: registers and a memory reader in, frames out.

mod audit;
mod cache;
mod code_file;
mod elf;
mod expression;
mod frame_pointer;
mod generated;
mod instruction;
mod process;
mod registers;
mod rule;
mod space;
mod stack;
mod tables;
mod unwinder;
mod walk;

pub use audit::Audit;
pub use code_file::{CodeFile, FileBytes};
pub use process::Process;
pub use registers::Registers;
pub use space::{AddressSpace, Code};
pub use stack::{End, Frame, FrameKind, Stack};
pub use unwinder::{MAX_FRAMES, Unwinder};
