//! Recordings and profiles as people read them.
//!
//! A [`Report`] takes in a recording, a sample profile or a contextual profile, and perhaps a
//! baseline to compare it with. All become one [`CallTree`] of [`Functions`], and each can annotate
//! a function's source and instructions. The writers know only the report.
//!
//! ```text
//! recording + binaries ──┐                    ┌─ terminal tables
//! sample profile ────────┼─ Report ─ Totals ──┼─ one HTML page
//! contextual profile ────┘     └──── Listing ─┴─ folded stacks, Firefox Profiler
//! ```
//!
//! pprof keeps addresses, so [`write_pprof`] starts from the recording.

mod binaries;
mod demangle;
mod functions;
mod listing;
mod profiles;
mod quality;
mod recording;
mod report;
mod roots;
mod sources;
mod totals;
mod tree;
mod weights;
mod write;

pub use binaries::{Binaries, Error};
pub use demangle::demangle;
pub use functions::{Function, FunctionId, Functions};
pub use report::Report;
pub use roots::{SuggestedRoot, suggest_roots};
pub use sources::Sources;
pub use tree::{CallTree, Node, NodeId};
pub use weights::{Measure, Weights};
pub use write::firefox::write_firefox;
pub use write::folded::write_folded;
pub use write::html::write_html;
pub use write::pprof::write_pprof;
pub use write::terminal::{Order, Terminal};
