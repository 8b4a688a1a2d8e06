//! The recording file. `docs/recording-format.md` gives the layout.

mod read;
mod write;

pub use read::ReadError;

/// The first bytes of every recording.
pub const MAGIC: &[u8; 8] = b"RUNAHEAD";

const VERSION: u32 = 1;

const UNKNOWN: u8 = 0;
const BUILD_ID: u8 = 1;
const CONTENT_HASH: u8 = 2;
