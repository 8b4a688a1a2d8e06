//! Writers, one per format. Output depends only on the profile's meaning, never on the order in
//! which it was built.

mod afdo;
mod binary;
mod extensible;
mod name_table;
pub(crate) mod order;
pub(crate) mod text;

use std::io::{self, Write};

use rayon::prelude::*;

use crate::{Format, Profile};

pub(crate) use name_table::sort_names;
pub(crate) use text::put_context;

/// How to write a profile. All but `format` and `split_layout` apply only to the extensible binary.
#[derive(Debug, Clone, Copy, Default)]
pub struct WriteOptions {
    /// The file format.
    pub format: Format,
    /// Store hashes in place of names. Implied if any name is known only by its hash.
    pub md5: bool,
    /// Compress every section.
    pub compress: bool,
    /// Set apart the functions without inlinees, which ThinLTO's second phase can skip.
    pub split_layout: bool,
    /// Store vtable counts, which compilers before LLVM 22 cannot read.
    pub vtables: bool,
}

impl From<Format> for WriteOptions {
    fn from(format: Format) -> Self {
        Self { format, ..Self::default() }
    }
}

/// Why a profile was not written.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// The format cannot hold this profile. Nothing was written.
    #[error("{0}")]
    Unsupported(String),
    /// The destination failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<WriteError> for io::Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Io(error) => error,
            WriteError::Unsupported(cause) => Self::new(io::ErrorKind::InvalidInput, cause),
        }
    }
}

impl Profile {
    /// Writes the profile, given a [`Format`] or [`WriteOptions`].
    pub fn write(
        &self,
        out: &mut dyn Write,
        options: impl Into<WriteOptions>,
    ) -> Result<(), WriteError> {
        let options = options.into();
        match options.format {
            Format::Text => text::write(self, options.split_layout, out),
            Format::Binary => binary::write(self, out),
            Format::ExtBinary => extensible::write(self, options, out),
            Format::Afdo2 => afdo::write(self, 2, out),
            Format::Afdo3 => afdo::write(self, 3, out),
        }
    }

    /// The bytes of the profile's file.
    pub fn to_bytes(&self, options: impl Into<WriteOptions>) -> Result<Vec<u8>, WriteError> {
        let mut bytes = Vec::new();
        self.write(&mut bytes, options)?;
        Ok(bytes)
    }

    /// The bytes of the file, after dropping the coldest records until it has at most `limit`.
    pub fn shrink_to(&mut self, limit: u64, options: WriteOptions) -> Result<Vec<u8>, WriteError> {
        let names = &self.names;
        self.functions.sort_unstable_by(|a, first, b, second| {
            second.total.cmp(&first.total).then_with(|| a.compare(b, names))
        });
        while !self.is_empty() {
            let bytes = self.to_bytes(options)?;
            if bytes.len() as u64 <= limit {
                return Ok(bytes);
            }
            // LLVM's estimate, squared because hot functions are the larger ones.
            let (count, ratio) = (self.functions.len(), limit as f64 / bytes.len() as f64);
            let kept = (count as f64 * ratio * ratio).round() as usize;
            self.functions.truncate(kept.max(1).min(count - 1));
        }
        let cause = format!("not even the hottest function fits in {limit} bytes; raise the limit");
        Err(WriteError::Unsupported(cause))
    }

    /// Refuses contexts and probes, which the older formats have no place for.
    fn require_lines(&self, format: &str) -> Result<(), WriteError> {
        let kind = match self.kind {
            kind if kind.context_sensitive => "context-sensitive",
            kind if kind.probe_based => "probe-based",
            _ => return Ok(()),
        };
        Err(WriteError::Unsupported(format!(
            "the {format} format cannot hold a {kind} profile; write extbinary or text"
        )))
    }
}

/// Records per task, and tasks in memory at once.
const BATCH: usize = 256;
const BATCHES: usize = 32;

/// Encodes `items` on all cores and writes them in order.
pub(crate) fn write_each<T: Sync>(
    items: &[T],
    out: &mut dyn Write,
    put: impl Fn(&mut Vec<u8>, &T) + Sync,
) -> io::Result<()> {
    let encode = |(bytes, batch): (&mut Vec<u8>, &[T])| {
        bytes.clear();
        batch.iter().for_each(|item| put(bytes, item));
    };
    let mut buffers = vec![Vec::new(); BATCHES];
    for round in items.chunks(BATCH * BATCHES) {
        let buffers = &mut buffers[..round.len().div_ceil(BATCH)];
        match buffers {
            // Not worth starting threads for.
            [only] => encode((only, round)),
            _ => buffers.par_iter_mut().zip(round.par_chunks(BATCH)).for_each(encode),
        }
        buffers.iter().try_for_each(|bytes| out.write_all(bytes))?;
    }
    Ok(())
}
