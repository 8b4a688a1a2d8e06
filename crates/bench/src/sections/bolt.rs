//! What BOLT gains from our profiles, beside its own instrumentation.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::Bench;
use crate::commands::{llvm_tool, output};
use crate::corpus::{Input, Program};
use crate::race::race;

const LAYOUT: &str =
    "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold -split-eh";

pub fn run(bench: &Bench) -> Result<()> {
    let columns = ["runahead", "BOLT's instrumentation"];
    let title = "Speed-up of the ordinary build by BOLT (95% intervals)";
    race(title, &columns, bench.rounds(8), &bench.programs, |program, folder| {
        let flag =
            if program.is_rust { "-Clink-arg=-Wl,--emit-relocs" } else { "-Wl,--emit-relocs" };
        let binary = program.cached_build("relocations", &[flag])?;
        let [ours, theirs] = ["ours.fdata", "theirs.fdata"].map(|name| folder.join(name));
        bench.profile_as("bolt", program, &binary, &ours)?;
        let mut builds = vec![lay_out(&binary, &ours)?];
        if bench.peers {
            count_exactly(program, &binary, &theirs)?;
            builds.push(lay_out(&binary, &theirs)?);
        }
        Ok(builds)
    })
}

/// Writes the profile that BOLT's instrumentation takes of `binary` on `train`.
pub fn count_exactly(program: &Program, binary: &Path, profile: &Path) -> Result<()> {
    let counting = profile.with_extension("counting");
    let mut bolt = llvm_tool("llvm-bolt");
    bolt.arg(binary).args(["-instrument", "-instrumentation-file"]).arg(profile);
    output(bolt.arg("-o").arg(&counting))?;
    output(&mut program.command(&counting, Input::Train)).map(drop)
}

/// Returns the new binary, which is beside `profile`.
pub fn lay_out(binary: &Path, profile: &Path) -> Result<PathBuf> {
    let result = profile.with_extension("bolt");
    let mut bolt = llvm_tool("llvm-bolt");
    bolt.arg(binary).arg("-data").arg(profile).args(LAYOUT.split(' '));
    let log = output(bolt.arg("-o").arg(&result))?;
    ensure!(!log.contains("possibly stale"), "BOLT rejects part of {}:\n{log}", profile.display());
    Ok(result)
}
