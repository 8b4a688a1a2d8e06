//! LLVM's contextual profiles: exact counters for each calling context under chosen roots.
//!
//! [`Profile::from_bytes`] reads both the CTXP bitstream and YAML. Nothing here recurses, so a tree
//! may be of any depth. Functions are known only by their [`Guid`].
//!
//! ```
//! let profile = runahead_contextual::Profile::from_bytes(b"Contexts: [{Guid: 7, Counters: [3]}]")?;
//! for context in profile.roots[&7].tree.contexts() {
//!     println!("{} at depth {}: {} entries", context.guid, context.depth, context.counters[0]);
//! }
//! # Ok::<(), runahead_contextual::ReadError>(())
//! ```

mod combine;
mod ctxp;
mod error;
mod overlap;
mod profile;
mod runtime;
mod tree;
mod yaml;

pub use error::{Mismatch, Place, ReadError};
pub use overlap::Overlap;
pub use profile::{Functions, Guid, Profile, Root, Version};
pub use runtime::Runtime;
pub use tree::{Context, Tree};
