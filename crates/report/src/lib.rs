//! A recording as people read it.
//!
//! [`Binaries`] finds the files that were recorded, [`Names`] turns their addresses into functions,
//! [`CallTree`] adds up a [`Weight`] by call stack, and [`write_folded`] prints the tree.

mod binaries;
mod demangle;
mod folded;
mod names;
mod roots;
mod tree;

pub use binaries::{Binaries, Error};
pub use demangle::demangle;
pub use folded::write_folded;
pub use names::{Function, FunctionId, Names};
pub use roots::{SuggestedRoot, suggest_roots};
pub use tree::{CallTree, Node, NodeId, Weight};
