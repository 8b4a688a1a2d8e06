//! From the counts of a binary's ranges and branches to the profile that its compiler reads.
//!
//! ```no_run
//! use runahead_binary::{Binary, Storage};
//! use runahead_generate::{Options, generate};
//! use runahead_profile::Format;
//! use runahead_recording::Recording;
//!
//! let recording = Recording::from_bytes(&std::fs::read("app.rec")?)?;
//! let storage = Storage::default();
//! let binary = Binary::open(&storage, "app".as_ref())?;
//! let generated = generate(&recording, &binary, &Options::for_recordings())?;
//! std::fs::write("app.prof", generated.profile.to_bytes(Format::ExtBinary)?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Other inputs become [`Counts`] first, and go through [`Program::profile`].

mod blocks;
mod bolt;
mod contexts;
mod counts;
mod diagnose;
mod discriminator;
mod error;
mod executions;
mod finish;
mod fit;
mod flat;
mod gcc;
mod options;
mod paths;
mod probe_frames;
mod program;
mod sampled;
mod source;

use runahead_binary::Binary;
use runahead_profile::Profile;
use runahead_recording::Recording;

pub use bolt::bolt_profile;
pub use counts::{Branch, BranchStacks, Counts, Discover, EXTERNAL, Origin, PerfCounts, Range};
pub use error::{Elsewhere, Error, Warning};
pub use fit::{Change, FunctionFit, UNIQUE_SUFFIX};
pub use options::{ContextOptions, DensityCheck, Options, PreInliner, Thresholds};
pub use program::{Correlation, Program};
pub use source::is_in_function;

use sampled::Sampled;

/// A profile, and what its user should know.
#[derive(Debug)]
pub struct Generated {
    /// Never empty.
    pub profile: Profile,
    /// How often a line was seen to run, in the least dense of the hot functions.
    pub density: f64,
    /// What all counts were divided by to fit [`Options::max_count`].
    pub divisor: u64,
    /// At most one of each kind.
    pub warnings: Vec<Warning>,
}

/// The profile of `binary`, of the kind that suits it best: probes with calling contexts if it has
/// probes, and lines otherwise.
pub fn generate<'a>(
    recording: &Recording,
    binary: &'a Binary<'a>,
    options: &Options,
) -> Result<Generated, Error> {
    // A wrong binary is the first thing to tell, whatever else it lacks.
    let program = Program::new(binary, Correlation::default());
    let contexts = program.as_ref().is_ok_and(Program::uses_probes);
    let counts = Counts::from_recording(recording, binary, contexts)?;
    program?.profile(counts, options)
}

impl Program<'_> {
    /// Attributes `counts` to source. The profile has contexts if they do.
    pub fn profile(&self, mut counts: Counts, options: &Options) -> Result<Generated, Error> {
        self.shorten_contexts(&mut counts, options)?;
        let mut sampled = Sampled::new(self, &counts)?;
        let warnings = diagnose::inputs(self, &counts, &sampled)?;
        let weight = counts.weight;
        loop {
            let profile = match counts.has_contexts() {
                true => contexts::profile(self, &counts, &sampled, options)?,
                false => flat::profile(self, &sampled, options)?,
            };
            let largest = profile.functions().map(|(_, samples)| samples.max_count()).max();
            // Copies and unrolling multiply counts, so only the result shows whether they fit.
            if !counts.scale_down(largest.unwrap_or(0), options.max_count) {
                let generated = finish::finish(self, profile, counts.weight, warnings, options)?;
                return Ok(Generated {
                    divisor: (weight / counts.weight).round() as u64,
                    ..generated
                });
            }
            sampled = Sampled::new(self, &counts)?;
        }
    }

    /// Takes a profile of this binary through the steps that follow counting: the pre-inliner if
    /// it has contexts, then trimming and nesting.
    pub fn refine(&self, mut profile: Profile, options: &Options) -> Result<Generated, Error> {
        match profile.kind.context_sensitive {
            true => profile = contexts::refine(self, profile, options)?,
            false => flat::trim(&mut profile, options),
        }
        finish::finish(self, profile, 1.0, Vec::new(), options)
    }
}
