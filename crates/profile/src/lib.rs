//! Sample profiles, as LLVM and GCC read them.
//!
//! One [`Profile`] stands for every format: LLVM's text, raw binary and extensible binary, and
//! GCC's AutoFDO. Readers tell them apart by content.
//!
//! ```
//! use runahead_profile::{Format, Location, Merger, Profile, ReadOptions};
//!
//! let text = b"main:30:1\n 1: 10\n 2: 20 step:20\n";
//! let mut merger = Merger::default();
//! merger.add_file(text, &ReadOptions::default(), 1)?;
//! merger.add_file(text, &ReadOptions::default(), 2)?;
//! let file = merger.finish().profile.to_bytes(Format::ExtBinary)?;
//!
//! let profile = Profile::from_bytes(&file)?;
//! assert_eq!(profile.find("main").unwrap().count(Location::new(2, 0)), Some(60));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod add;
mod format;
mod layout;
mod merge;
mod names;
mod overlap;
mod parallel;
mod print;
mod profile;
mod read;
mod samples;
mod search;
mod summary;
mod symbol;
mod write;

pub use format::Format;
pub use layout::ColdContexts;
pub use merge::{Conflict, Merged, Merger};
pub use names::{Name, Names, guid};
pub use overlap::{Agreement, FunctionOverlap, Overlap, OverlapError, SampleOverlap};
pub use profile::{Context, Frame, Kind, KindMismatch, Profile};
pub use read::{DiscriminatorPass, ReadError, ReadOptions, Section, sections, stored_summary};
pub use samples::{Attributes, Inlinee, Line, Location, MAX_DEPTH, Samples, Target};
pub use summary::{Cutoff, Summary};
pub use symbol::{Suffixes, answers_to, canonical_name};
pub use write::{WriteError, WriteOptions};
