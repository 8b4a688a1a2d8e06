//! What the unwinder needs to know of a process.

use std::sync::Arc;

use runahead_recording::FileOffset;

use crate::CodeFile;

/// Where the code at an address comes from.
#[derive(Clone)]
pub enum Code {
    /// An ELF file or the vDSO, at this offset.
    File(Arc<CodeFile>, FileOffset),
    /// Anything else that is executable. Its bytes are read again whenever a rule relies on them.
    Generated,
}

/// The memory of a stopped thread.
pub trait AddressSpace {
    /// Names the present set of executable mappings. It must differ between processes that share
    /// an [`Unwinder`](crate::Unwinder), and change when a mapping is removed or replaced.
    fn generation(&self) -> u64;

    /// The eight bytes at `address`, on a stack or in generated code, if they can be read.
    fn read_word(&mut self, address: u64) -> Option<u64>;

    /// The code at `address`, or `None` if it is not executable. Called only on a cache miss.
    fn code_at(&mut self, address: u64) -> Option<Code>;
}
