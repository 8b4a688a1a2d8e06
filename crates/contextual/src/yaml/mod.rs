//! The YAML of llvm-ctxprof-util. LLVM 20's document is a list of roots; later ones are a mapping
//! with `Contexts` and `FlatProfiles`.

mod events;
mod read;
mod write;

pub use read::{read, recognizes};
