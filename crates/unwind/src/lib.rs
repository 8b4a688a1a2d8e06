//! Call stacks of x86-64 Linux threads: registers and a memory reader in, frames out.

mod code_file;
mod elf;
mod expression;
mod instruction;
mod registers;
mod rule;
mod space;
mod stack;
mod tables;
mod unwinder;

pub use code_file::{CodeFile, FileBytes};
pub use registers::Registers;
pub use space::{AddressSpace, Code};
pub use stack::{End, Frame, FrameKind, Stack};
pub use unwinder::{MAX_FRAMES, Unwinder};
