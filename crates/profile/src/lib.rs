//! Sample profiles, as LLVM and GCC read them.

mod add;
mod format;
mod names;
mod profile;
mod samples;
mod summary;
mod write;

pub use format::Format;
pub use names::{Name, Names, guid};
pub use profile::{Context, Frame, Kind, Profile};
pub use samples::{Attributes, Inlinee, Line, Location, MAX_DEPTH, Samples, Target};
pub use summary::{Cutoff, Summary};
pub use write::{WriteError, WriteOptions};
