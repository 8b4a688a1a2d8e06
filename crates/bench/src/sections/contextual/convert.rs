//! `ctx toYAML` and `fromYAML` on the corpus's profiles, beside llvm-ctxprof-util.

use std::fs;

use anyhow::Result;
use runahead_timing::in_turn;

use super::{Linker, instrumented};
use crate::Bench;
use crate::commands::{compared, llvm_tool, output, time};
use crate::corpus::Input;
use crate::table::Table;

/// All of luau's tree would be many gigabytes of YAML.
const MAX_TREE_MIB: &str = "32";

pub fn run(bench: &Bench) -> Result<()> {
    let linker = Linker::new(bench)?;
    let mut table = Table::new(
        "Converting contextual profiles: median stopwatch time and peak memory (95% intervals)",
        ["Program", "Job", "Input", "runahead", "llvm-ctxprof-util", "Times as fast"],
    );
    for program in bench.programs.iter().filter(|program| !program.is_rust) {
        let binary = &linker.link(&instrumented(bench, program)?)?[0];
        let mut collect = Linker::command(binary, program.arguments(Input::Train));
        output(collect.env("RUNAHEAD_CTX_MEMORY", MAX_TREE_MIB))?;
        let mut input = binary.with_extension("ctxprof");
        for job in ["toYAML", "fromYAML"] {
            let mut commands = vec![bench.runahead(["ctx"])];
            commands.extend(bench.peers.then(|| llvm_tool("llvm-ctxprof-util")));
            let result = |index| binary.with_extension(format!("{job}{index}"));
            for (index, command) in commands.iter_mut().enumerate() {
                command.args([job, "--input"]).arg(&input).arg("--output").arg(result(index));
            }
            let runs = time(&mut commands, bench.rounds(6), in_turn)?;
            let size = format!("{:.1} MB", fs::metadata(&input)?.len() as f64 / 1e6);
            table.row([program.name.clone(), job.into(), size].into_iter().chain(compared(&runs)));
            input = result(0);
        }
    }
    table.print();
    Ok(())
}
