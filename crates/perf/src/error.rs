//! Why an input cannot be read, and what was left out of one that could.

use std::io;

use runahead_files::{Damage, Printable};

/// A fault of an input. The caller adds its path.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Its header or a record is broken.
    #[error("perf.data is damaged {0}; copy it again, or record again and let perf finish")]
    Damaged(#[from] Damage),
    /// It is valid, but of a form that only perf reads.
    #[error("{0}; convert it with `perf script --show-mmap-events -F pid,ip,brstack`")]
    Unsupported(&'static str),
    /// It holds a hardware trace that has not been decoded.
    #[error(
        "it holds an instruction trace but no samples; make them with \
         `perf inject --itrace=i1000il64 --strip`"
    )]
    Undecoded,
    /// It is some other binary file.
    #[error("it is neither perf.data nor the text of `perf script`")]
    NotPerf,
    /// No line is a sample.
    #[error(
        "line {line} is not perf script's output: `{}`; give a recording, perf.data, or the text \
         of `perf script --show-mmap-events -F pid,ip,brstack`",
        Printable(text)
    )]
    NotScript {
        /// Counted from 1.
        line: u64,
        /// Its start.
        text: String,
    },
    /// There is nothing in it.
    #[error("it holds no samples; record a longer run")]
    NoSamples,
    /// The filter left nothing.
    #[error("it holds no samples of the processes given with --pid; check their ids")]
    OtherProcesses,
}

/// Something about an input that was read. There is at most one of each kind.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// The kernel dropped records.
    #[error("perf lost {0} records; record with a larger --mmap-pages or a lower frequency")]
    Lost(u64),
    /// The header was never completed.
    #[error("perf did not finish this file, so it has no build ids; its samples were read")]
    Unfinished,
    /// The table of build ids is broken.
    #[error("its table of build ids is damaged, so files are matched by name")]
    BuildIds,
    /// Some lines were not understood.
    #[error("line {first} is not perf script's output, and was skipped ({count} in all)")]
    Lines {
        /// How many.
        count: u64,
        /// Counted from 1.
        first: u64,
    },
    /// Plain samples of a second event would be added to those of the first.
    #[error(
        "{0} samples without branch records were left out, being of other events than the first"
    )]
    OtherEvents(u64),
    /// Not every taken branch was recorded.
    #[error("{0} samples hold only some kinds of branch and count as plain ones; record with -b")]
    Filtered(u64),
    /// Mappings are missing.
    #[error("{unmapped} of {samples} samples ({:.1}%) lie in no recorded mapping", 100.0 * *unmapped as f64 / *samples as f64)]
    Unmapped {
        /// Samples outside the kernel whose place is in no file.
        unmapped: u64,
        /// All samples.
        samples: u64,
    },
}
