//! `merge` of recordings.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use runahead_recording::{Identity, Sum};

use super::inputs::Inputs;
use crate::files;

pub fn run(inputs: Inputs, output: &Path) -> Result<()> {
    files::refuse_terminal(output)?;
    let sum = Sum::default();
    inputs.for_each_in_parallel(|input, weight| input.rows().map(|rows| sum.add(&rows, weight)))?;
    write(sum, output)
}

/// Writes a recording for each build to `folder`.
pub fn run_by_build(inputs: Inputs, folder: &Path) -> Result<()> {
    ensure!(folder != "-", "--by-build-id writes several files; name a folder with -o");
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let sums = Mutex::new(BTreeMap::<Identity, Arc<Sum>>::new());
    let sum_of = |build: &Identity| {
        Arc::clone(sums.lock().expect("no look-up panics").entry(build.clone()).or_default())
    };
    inputs.for_each_in_parallel(|input, weight| {
        input.rows()?.by_build().for_each(|(build, part)| sum_of(build).add(&part, weight));
        Ok(())
    })?;
    let sums = sums.into_inner().expect("no look-up panics");
    ensure!(!sums.is_empty(), "the recordings hold no code of a known build");
    sums.into_iter().try_for_each(|(build, sum)| {
        let kind = if matches!(build, Identity::Content(_)) { "content-" } else { "" };
        let sum = Arc::into_inner(sum).expect("the threads have finished");
        write(sum, &folder.join(format!("{kind}{}.rec", build.hex())))
    })
}

fn write(sum: Sum, path: &Path) -> Result<()> {
    files::write(path, |out| out.write_all(&sum.finish().to_bytes()))
}
