//! What stands in for recording on other hosts than x86-64 Linux.

use std::process::ExitCode;

use anyhow::{Result, bail};

pub fn serve_if_worker() -> Option<ExitCode> {
    None
}

pub fn check_machine() -> Result<Option<String>> {
    bail!("recording needs x86-64 Linux; record there, or give `gen` a perf.data from here")
}

pub fn run(_: super::Args) -> Result<ExitCode> {
    check_machine().map(|_| ExitCode::FAILURE)
}
