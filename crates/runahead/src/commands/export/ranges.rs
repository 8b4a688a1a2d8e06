//! llvm-profgen's unsymbolized profile, without contexts and at linked addresses.

use anyhow::{Context, Result, bail};
use runahead_binary::{Binary, Storage};
use runahead_files::Printable;
use runahead_generate::{Counts, Error, Origin};
use runahead_recording::Recording;

use super::Args;
use crate::files;

pub fn write(recording: &Recording, args: &Args) -> Result<()> {
    with_counts(recording, args, false, |binary, counts| {
        files::write(&args.output, |out| counts.write_unsymbolized(binary, Origin::Zero, out))
    })
}

/// Calls `write` with the binary that is to be exported, and its counts.
pub fn with_counts(
    recording: &Recording,
    args: &Args,
    contexts: bool,
    write: impl FnOnce(&Binary, Counts) -> Result<()>,
) -> Result<()> {
    let path = match &args.binary[..] {
        [] => {
            let busiest = recording.module_shares().first().ok_or(Error::EmptyRecording)?.0;
            args.store.find(busiest)?.executable.unwrap_or_else(|| busiest.path.clone())
        }
        [path] => path.clone(),
        _ => bail!("this format holds one binary; give --binary once"),
    };
    let in_binary = || {
        let advice = if args.binary.is_empty() { " (name another with --binary)" } else { "" };
        format!("{}{advice}", Printable(&path.to_string_lossy()))
    };
    let storage = Storage::default();
    let binary = Binary::open(&storage, &path).with_context(in_binary)?;
    let counts = Counts::from_recording(recording, &binary, contexts).with_context(in_binary)?;
    write(&binary, counts)
}
