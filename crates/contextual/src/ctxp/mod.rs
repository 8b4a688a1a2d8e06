//! The CTXP container: an LLVM bitstream without abbreviations.
//!
//! ```text
//! Version 4                                            Version 1
//! Metadata: Version                                    Metadata: Version
//!   Contexts                                             Context: GUID, Counters
//!     Root: GUID, TotalRootEntryCount, Counters            Context: GUID, CalleeIndex, Counters
//!       Unhandled, of Flat blocks                            …
//!       Context: GUID, CalleeIndex, Counters
//!         …
//!   FlatProfiles
//!     Flat: GUID, Counters
//! ```

mod bits;
pub mod encode;
mod read;
mod write;

pub use read::{read, recognizes};
