//! What can go wrong in reading and combining profiles.

use crate::Guid;

/// Where in a file something is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// An offset in a binary file.
    Byte(usize),
    /// A line and a column of a text file, both from 1.
    Line(usize, usize),
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Byte(offset) => write!(f, "byte {offset}"),
            Self::Line(line, column) => write!(f, "line {line}, column {column}"),
        }
    }
}

impl Place {
    pub(crate) fn error(self, cause: impl Into<String>) -> ReadError {
        ReadError { place: self, cause: cause.into() }
    }
}

/// Why a file is not a contextual profile.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct ReadError {
    /// Where reading stopped.
    pub place: Place,
    /// What is wrong there.
    pub cause: String,
}

/// One function has counters of two lengths, so they cannot mean the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "function {guid} has {} counters in one place and {} in another; \
     use profiles of one build",
    lengths[0], lengths[1]
)]
pub struct Mismatch {
    /// The function.
    pub guid: Guid,
    /// The numbers of its counters.
    pub lengths: [usize; 2],
}

impl Mismatch {
    pub(crate) fn check(guid: Guid, a: &[u64], b: &[u64]) -> Result<(), Self> {
        if a.len() == b.len() { Ok(()) } else { Err(Self { guid, lengths: [a.len(), b.len()] }) }
    }
}
