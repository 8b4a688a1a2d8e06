//! Runs other programs: quietly while they succeed, and not beyond an interruption.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread;

use anyhow::{Context, Result, bail};
use runahead_files::Printable;
use rustix::process::{Pid, Signal, getpid, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// How much of a failed command's output is shown, from its end.
const SHOWN_BYTES: u64 = 64 << 10;

static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// The error that ends a run on a signal, so that everything is put back on the way out.
#[derive(Debug, thiserror::Error)]
#[error("interrupted; no result was written")]
pub struct Interrupted {
    /// The signal's number.
    pub signal: i32,
}

/// A command ran, and did not succeed.
#[derive(Debug, thiserror::Error)]
#[error("{what} failed ({status}){output}")]
pub(crate) struct Failed {
    what: String,
    status: ExitStatus,
    pub output: String,
}

/// From now on, a signal ends the commands that we started and makes [`check_interruption`] fail.
pub(crate) fn catch_interruptions() -> Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    thread::spawn(move || {
        for signal in signals.forever() {
            let is_first = RECEIVED.swap(signal, Ordering::SeqCst) == 0;
            for process in descendants(getpid()) {
                let _ = kill_process(process, if is_first { Signal::TERM } else { Signal::KILL });
            }
        }
    });
    Ok(())
}

fn descendants(process: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.flat_map(|task| fs::read_to_string(task.path().join("children"))).collect();
    let children = lists.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?));
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

pub(crate) fn check_interruption() -> Result<(), Interrupted> {
    match RECEIVED.load(Ordering::SeqCst) {
        0 => Ok(()),
        signal => Err(Interrupted { signal }),
    }
}

/// Runs a command to its end. If it fails, the error names it as `what` and holds its output.
pub(crate) fn run(command: &mut Command, what: &str) -> Result<()> {
    let log = tempfile::tempfile()?;
    command.stdout(log.try_clone()?);
    finish(command, what, log)
}

/// Like [`run`], but returns the standard output, ready to be read.
pub(crate) fn capture(command: &mut Command, what: &str) -> Result<File> {
    let mut output = tempfile::tempfile()?;
    finish(command.stdout(output.try_clone()?), what, tempfile::tempfile()?)?;
    output.rewind()?;
    Ok(output)
}

fn finish(command: &mut Command, what: &str, mut log: File) -> Result<()> {
    check_interruption()?;
    let status = command.stdin(Stdio::null()).stderr(log.try_clone()?).status();
    let status = status.with_context(|| format!("cannot start {what}"))?;
    check_status(status, what, || {
        let length = log.metadata().map_or(0, |metadata| metadata.len());
        let mut tail = Vec::new();
        let _ = log.seek(SeekFrom::Start(length.saturating_sub(SHOWN_BYTES)));
        let _ = log.read_to_end(&mut tail);
        let text = String::from_utf8_lossy(&tail).replace('\t', "    ");
        text.lines().map(|line| format!("\n{}", Printable(line))).collect()
    })
}

pub(crate) fn check_status(
    status: ExitStatus,
    what: &str,
    output: impl FnOnce() -> String,
) -> Result<()> {
    check_interruption()?;
    if !status.success() {
        bail!(Failed { what: what.to_owned(), status, output: output() });
    }
    Ok(())
}
