//! Folded stacks, for flame graphs.

use anyhow::{Result, ensure};
use runahead_binary::Storage;
use runahead_recording::Recording;
use runahead_report::{Binaries, CallTree, Names, write_folded};

use super::Args;
use crate::files;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Weight {
    /// Nanoseconds of CPU time
    Time,
    /// Executed instructions, in proportion
    Instructions,
}

pub fn write(recording: &Recording, args: &Args) -> Result<()> {
    ensure!(
        !recording.time.is_empty() || !recording.ranges.is_empty(),
        runahead_generate::Error::EmptyRecording
    );
    let (weight, is_empty, other) = match args.weight.unwrap_or(Weight::Time) {
        Weight::Time => (runahead_report::Weight::Time, recording.time.is_empty(), "instructions"),
        Weight::Instructions => {
            (runahead_report::Weight::Instructions, recording.ranges.is_empty(), "time")
        }
    };
    ensure!(!is_empty, "the recording holds only {other}; pass --weight {other}");
    let storage = Storage::default();
    let binaries = Binaries::find(&storage, &recording.modules, &args.binary)?;
    for module in binaries.missing() {
        eprintln!("runahead: warning: {module} is gone or rebuilt; name a copy with --binary");
    }
    let mut names = Names::new(&binaries);
    let tree = CallTree::new(recording, &mut names, weight);
    files::write(&args.output, |out| write_folded(&tree, &names, out))
}
