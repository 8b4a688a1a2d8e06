//! What `optimize` gains with GCC, beside its instrumented PGO.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::optimize::optimize;
use crate::Bench;
use crate::commands::output;
use crate::corpus::{Input, Program};
use crate::race::race;

/// `$GCC` names another GCC than the one on `PATH`.
pub fn run(bench: &Bench) -> Result<()> {
    let gcc = env::var("GCC").unwrap_or_else(|_| "gcc".into());
    let version = output(Command::new(&gcc).arg("-dumpfullversion"))?;
    let columns = ["runahead", "Instrumented PGO"];
    let title = format!("Speed-up over -O2 with GCC {} (95% intervals)", version.trim());
    let programs = bench.programs.iter().filter(|program| !program.is_rust);
    let programs: Vec<_> = programs.map(|program| program.with_gcc(&gcc)).collect();
    race(&title, &columns, bench.rounds(8), &programs, |program, _| {
        let mut builds = vec![optimize(bench, program, false)?.join("optimized")];
        if bench.peers {
            builds.push(program.cached("gcc-pgo", (), |binary| instrumented(program, binary))?);
        }
        Ok(builds)
    })
}

/// GCC keeps its counters beside the output, and finds them there again.
fn instrumented(program: &Program, binary: &Path) -> Result<()> {
    program.build(&["-fprofile-generate"], binary)?;
    output(&mut program.command(binary, Input::Train))?;
    program.build(&["-fprofile-use"], binary)
}
