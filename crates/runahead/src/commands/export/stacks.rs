//! The formats that hold named call stacks: folded text, pprof and the Firefox Profiler's.

use std::io;

use anyhow::{Result, ensure};
use runahead_binary::Storage;
use runahead_files::Output;
use runahead_recording::Recording;
use runahead_report::{Binaries, Measure, Report, write_firefox, write_folded, write_pprof};

use super::Args;
use crate::files;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Weight {
    /// Nanoseconds of CPU time
    Time,
    /// Executed instructions, in proportion
    Instructions,
}

pub fn folded(recording: &Recording, args: &Args) -> Result<()> {
    let (measure, is_empty, other) = match args.weight.unwrap_or(Weight::Time) {
        Weight::Time => (Measure::Time, recording.time.is_empty(), "instructions"),
        Weight::Instructions => (Measure::Count, recording.ranges.is_empty(), "time"),
    };
    ensure!(
        !is_empty || holds_nothing(recording),
        "the recording holds only {other}; pass --weight {other}"
    );
    write(recording, args, |binaries, out| {
        write_folded(&report(recording, args, binaries), measure, out)
    })
}

pub fn pprof(recording: &Recording, args: &Args) -> Result<()> {
    files::refuse_terminal(&args.output)?;
    write(recording, args, |binaries, out| write_pprof(recording, binaries, out))
}

pub fn firefox(recording: &Recording, args: &Args) -> Result<()> {
    write(recording, args, |binaries, out| write_firefox(&report(recording, args, binaries), out))
}

fn holds_nothing(recording: &Recording) -> bool {
    recording.time.is_empty() && recording.ranges.is_empty()
}

fn report<'a>(recording: &Recording, args: &Args, binaries: &'a Binaries) -> Report<'a> {
    let mut report = Report::default();
    report.add_recording(&files::title(&args.recordings), recording, binaries);
    report
}

fn write(
    recording: &Recording,
    args: &Args,
    contents: impl FnOnce(&Binaries, &mut Output) -> io::Result<()>,
) -> Result<()> {
    ensure!(!holds_nothing(recording), runahead_generate::Error::EmptyRecording);
    let storage = Storage::default();
    let binaries = args.store.binaries(&storage, recording, &args.binary)?;
    if let Some(lack) = binaries.lack() {
        eprintln!("runahead: note: {lack}");
    }
    files::write(&args.output, |out| contents(&binaries, out))
}
