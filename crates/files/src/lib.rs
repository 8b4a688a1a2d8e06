//! What every file format here needs: a cursor whose errors carry an offset, and output that is
//! replaced whole or not at all.

mod cursor;
mod input;
mod output;
mod text;

pub use cursor::{Cursor, Damage, put_sleb, put_uleb, sleb_length};
pub use input::{Contents, Stream};
pub use output::{Output, write_atomically};
pub use text::{Amount, Printable};
