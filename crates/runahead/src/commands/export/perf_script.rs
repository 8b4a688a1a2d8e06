//! Samples with call stacks and branches, as `llvm-profgen --perfscript` reads them.

use anyhow::Result;
use runahead_recording::Recording;

use super::Args;
use super::ranges::with_counts;
use crate::files;

pub fn write(recording: &Recording, args: &Args) -> Result<()> {
    with_counts(recording, args, true, |binary, counts| {
        files::write(&args.output, |out| counts.write_perf_script(binary, out))
    })
}
