//! Why no profile can be made, and what may be wrong with one that was.

use std::fmt;

use runahead_files::Printable;
use runahead_recording::{Identity, Module, Recording};

/// A reason to write no profile. "It" is the binary, whose path the caller adds.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The binary is damaged.
    #[error(transparent)]
    Binary(#[from] runahead_binary::Error),
    /// Nothing ties its addresses to source.
    #[error(
        "it has no debug info; build it with -g, unstripped, and with the other flags that \
         `runahead flags` prints, then record it again"
    )]
    NoDebugInfo,
    /// Probes are placed relative to symbols.
    #[error("it has pseudo-probes, but not the symbols that locate them; use the unstripped file")]
    NoSymbols,
    /// Nothing was sampled at all.
    #[error("the recording holds no samples: the run was too short; record a longer workload")]
    EmptyRecording,
    /// A file of this name was recorded, but not this one.
    #[error(
        "it is not the build that was recorded: it has {given}, but the recording is of \
         {recorded}; use that build, or record this one"
    )]
    OtherBuild {
        /// The file that ran.
        recorded: Module,
        /// The binary's identity.
        given: Identity,
    },
    /// All samples lie in other files.
    #[error(
        "none of the recorded code is in it; name one of the files that ran, or record this one:{0}"
    )]
    NotRun(Elsewhere),
    /// No counted address is code.
    #[error(
        "none of the counted addresses is in its code; check that the input is of this binary and, \
         for an unsymbolized profile, that --use-offset is as it was written (0 for exported ranges)"
    )]
    OutsideCode,
    /// There are branches, but nothing is known to have run between them.
    #[error("the input has no executed ranges; record with branch stacks at least two deep")]
    NoRanges,
    /// The counts are of other code.
    #[error(
        "{misaligned} of {checked} counted addresses lie inside its instructions; check that the \
         input is of this very build and, for an unsymbolized profile, that --use-offset is as it \
         was written (0 for exported ranges)"
    )]
    Misaligned {
        /// Addresses that start no instruction.
        misaligned: usize,
        /// Addresses in its code.
        checked: usize,
    },
    /// Some of it is described, but not what ran.
    #[error(
        "the code that ran has no {0}; build every file with the flags that `runahead flags` \
         prints, then record again"
    )]
    Undescribed(&'static str),
    /// Contexts by name have lost the addresses that probes need.
    #[error("the input has line contexts, but the binary has probes; add --use-dwarf-correlation")]
    NamedContexts,
    /// A profile names none of its functions.
    #[error("it has none of the profile's functions; name the binary that the profile is of")]
    OtherProgram,
    /// The options removed everything.
    #[error("every function was trimmed as cold; lower the thresholds or record a longer run")]
    AllTrimmed,
    /// An unsymbolized profile is malformed.
    #[error("line {line}: expected {expected}, but {}", match found {
        Some(text) => format!("found `{}`", Printable(text)),
        None => "the file ends; write it again".to_owned(),
    })]
    Syntax {
        /// Counted from 1.
        line: usize,
        /// What belongs there.
        expected: &'static str,
        /// The start of the line, or `None` at the end of the file.
        found: Option<String>,
    },
}

/// The files that hold a recording's samples, with their shares.
#[derive(Debug)]
pub struct Elsewhere(Vec<(Module, f64)>);

impl Elsewhere {
    pub(crate) fn of(recording: &Recording) -> Self {
        let shares = recording.module_shares().into_iter().take(10);
        Self(shares.map(|(module, share)| (module.clone(), share)).collect())
    }
}

impl fmt::Display for Elsewhere {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(module, share)| write!(f, "\n  {:5.1}%  {module}", share * 100.0))
    }
}

/// Something that makes a profile less useful than it could be.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// A few addresses start no instruction.
    #[error("{misaligned} of {checked} counted addresses lie inside an instruction")]
    Misaligned {
        /// Addresses that start no instruction.
        misaligned: usize,
        /// Addresses in the binary's code.
        checked: usize,
    },
    /// Much of what ran is not described.
    #[error(
        "{:.0}% of the counts are in code without debug info and were left out; build every \
         file with the flags that `runahead flags` prints", .0 * 100.0
    )]
    Undescribed(f64),
    /// The compiler looks functions up by their linkage names.
    #[error(
        "the debug info lacks the linkage names of {0} sampled functions, so the compiler will \
         not find their profiles; build with the flags that `runahead flags` prints"
    )]
    PlainNames(usize),
    /// The compiler adds discriminators when it reads a profile, whatever the first build did.
    #[error(
        "the debug info has no discriminators, so the blocks of one line share a count; build \
         with the flags that `runahead flags` prints"
    )]
    NoDiscriminators,
    /// A late compiler pass made a function.
    #[error("{0} functions or inlined copies have probes but no descriptor, and were left out")]
    NoDescriptor(usize),
    /// There are few samples for so much code.
    #[error(
        "the profile's density is {density:.1}; {:.1} times as many samples would optimize better",
        wanted / density.max(0.1)
    )]
    Sparse {
        /// The mean count of a line, in the least dense of the hot functions.
        density: f64,
        /// The threshold.
        wanted: f64,
    },
}
