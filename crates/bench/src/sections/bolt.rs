//! What BOLT gains from our profiles, beside its own instrumentation.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::Bench;
use crate::commands::{llvm_tool, output};
use crate::corpus::Input;
use crate::race::race;

const LAYOUT: [&str; 4] =
    ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions", "-split-all-cold"];

pub fn run(bench: &Bench) -> Result<()> {
    let columns = ["runahead", "BOLT's instrumentation"];
    let title = "Speed-up of the ordinary build by BOLT (95% intervals)";
    let columns = &columns[..1 + usize::from(bench.peers)];
    race(title, columns, bench.rounds(8), &bench.programs, |program, folder| {
        let flag =
            if program.is_rust { "-Clink-arg=-Wl,--emit-relocs" } else { "-Wl,--emit-relocs" };
        let binary = program.cached_build("relocations", &[flag])?;
        let [ours, theirs, counting] =
            ["ours.fdata", "theirs.fdata", "counting"].map(|name| folder.join(name));
        bench.profile_as("bolt", program, &binary, &ours)?;
        let mut builds = vec![lay_out(&binary, &ours)?];
        if bench.peers {
            let mut instrument = llvm_tool("llvm-bolt");
            instrument.arg(&binary).args(["-instrument", "-instrumentation-file"]).arg(&theirs);
            output(instrument.arg("-o").arg(&counting))?;
            output(&mut program.command(&counting, Input::Train))?;
            builds.push(lay_out(&binary, &theirs)?);
        }
        Ok(builds)
    })
}

fn lay_out(binary: &Path, profile: &Path) -> Result<PathBuf> {
    let result = profile.with_extension("bolt");
    let mut bolt = llvm_tool("llvm-bolt");
    let log =
        output(bolt.arg(binary).arg("-data").arg(profile).args(LAYOUT).arg("-o").arg(&result))?;
    ensure!(!log.contains("possibly stale"), "BOLT rejects part of {}:\n{log}", profile.display());
    Ok(result)
}
