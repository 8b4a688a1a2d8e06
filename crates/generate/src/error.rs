//! Why no profile can be made, and what may be wrong with one that was.

use std::collections::BTreeMap;
use std::fmt;

use runahead_binary::{Binary, Likeness};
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
         `runahead flags` prints, then record it again; or name its debug file with --debug-binary"
    )]
    NoDebugInfo,
    /// All that ran is described in files that are gone.
    #[error("{0}")]
    NoSplitFiles(Warning),
    /// Probes are placed relative to symbols.
    #[error("it has pseudo-probes, but not the symbols that locate them; use the unstripped file")]
    NoSymbols,
    /// BOLT names code by its symbols.
    #[error("the code that ran has no symbols; use the unstripped file, linked with --emit-relocs")]
    Stripped,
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

impl Error {
    /// Why `binary` has none of the samples of `modules`.
    pub(crate) fn absent<'a>(
        binary: &Binary,
        mut modules: impl Iterator<Item = &'a Module>,
        elsewhere: Elsewhere,
    ) -> Self {
        match modules.find(|module| binary.likeness(module) == Likeness::OtherBuild) {
            Some(module) => Self::OtherBuild { recorded: module.clone(), given: binary.identity() },
            None => Self::NotRun(elsewhere),
        }
    }
}

/// The files that hold a recording's samples, with their shares.
#[derive(Debug)]
pub struct Elsewhere(Vec<(Module, f64)>);

impl Elsewhere {
    /// Those of `recording`.
    pub fn of(recording: &Recording) -> Self {
        Self::new(recording.module_shares())
    }

    pub(crate) fn new<'a>(amounts: impl IntoIterator<Item = (&'a Module, f64)>) -> Self {
        let mut sums = BTreeMap::<_, f64>::new();
        for (module, amount) in amounts.into_iter().filter(|entry| entry.1 > 0.0) {
            *sums.entry(module).or_default() += amount;
        }
        let total: f64 = sums.values().sum();
        let mut shares: Vec<_> =
            sums.into_iter().map(|(module, sum)| (module.clone(), sum / total)).collect();
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        shares.truncate(10);
        Self(shares)
    }
}

impl fmt::Display for Elsewhere {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (module, share) in &self.0 {
            write!(f, "\n  {:5.1}%  {module}", share * 100.0)?;
            if module.path.as_os_str() == runahead_perf::UNMAPPED {
                f.write_str(", in no mapping; perf script needs --show-mmap-events")?;
            }
        }
        Ok(())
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
        "the debug info lacks the linkage names of sampled functions ({0} in all), so the compiler \
         will not find their profiles; build with the flags that `runahead flags` prints"
    )]
    PlainNames(usize),
    /// The compiler adds discriminators when it reads a profile, whatever the first build did.
    #[error(
        "the debug info has no discriminators, so the blocks of one line share a count; build \
         with the flags that `runahead flags` prints"
    )]
    NoDiscriminators,
    /// A late compiler pass made a function.
    #[error("functions or inlined copies with probes but no descriptor were left out ({0} in all)")]
    NoDescriptor(usize),
    /// Split debug info is gone or stale.
    #[error(
        "the split debug info in {} is missing or of another build ({count} in all); \
         name a package with --dwp, or their folder with --debug-file-directory",
        Printable(example)
    )]
    SplitFiles {
        /// How many `.dwo` files.
        count: usize,
        /// The path of one.
        example: String,
    },
    /// The input has no branch records.
    #[error(
        "the samples have no branch records, so the profile shows where time went rather than how \
         often code ran, and has no call targets; `runahead record` or `perf record -b` gains more"
    )]
    PlainSamples,
    /// Discriminators and file versions differ between compilers.
    #[error("afdo{version} is read by GCC {}, but {}; profile a build by the compiler that will read it",
        if *version >= 3 { "16 and later" } else { "12 to 15" },
        if *major == 0 { "GCC did not build this file".to_owned() } else { format!("GCC {major} built this file") }
    )]
    OtherCompiler {
        /// The file's.
        version: u32,
        /// GCC's, or 0.
        major: u32,
    },
    /// LLVM keys its profiles by its own discriminators, and GCC cannot read them.
    #[error(
        "GCC {major} built this file, but this format is for clang and rustc; GCC reads \
         --format afdo{version}"
    )]
    BuiltByGcc {
        /// GCC's.
        major: u32,
        /// That of the file which it reads.
        version: u32,
    },
    /// The linker has merged functions that have the same code.
    #[error(
        "{} has the code of {} too, so an indirect call may be credited to the wrong one ({count} \
         in all); if the linker folded them, profile a build without --icf",
        Printable(kept),
        Printable(lost)
    )]
    Folded {
        /// How many addresses are shared.
        count: usize,
        /// A name that is in the profile.
        kept: String,
        /// Another name of the same code.
        lost: String,
    },
    /// A profile has one record for a name.
    #[error(
        "several sampled functions are named {}, and their counts are added up ({count} in \
         all); rename them or, with clang, use -funique-internal-linkage-names",
        Printable(example)
    )]
    Namesakes {
        /// How many names.
        count: usize,
        /// One of them.
        example: String,
    },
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
