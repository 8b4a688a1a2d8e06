//! The commands that only look at files, beside the peers that they have.

use std::iter;
use std::process::Command;

use anyhow::Result;
use runahead_timing::in_turn;

use crate::Bench;
use crate::commands::{compared, llvm_tool, output, time};
use crate::corpus::{Input, PROBE_FLAGS};
use crate::table::Table;

const PROFGEN_PROBES: &str =
    "--binary probes --show-disassembly-only --show-pseudo-probe --perfscript /dev/null -o none";

/// Each job's arguments, its peer's, and its rounds.
type Job = (&'static str, Option<(&'static str, &'static str)>, usize);

const JOBS: [Job; 7] = [
    ("report 1kHz.data", Some(("perf", "report --stdio -i 1kHz.data")), 6),
    ("report 10kHz.data", Some(("perf", "report --stdio -i 10kHz.data")), 6),
    // Only with lines does perf read debug info, as we always do.
    ("report 1kHz.data", Some(("perf", "report --stdio -i 1kHz.data -s sym,srcline")), 1),
    ("probes probes", Some(("llvm-profgen", PROFGEN_PROBES)), 6),
    ("check app.prof --binary app", None, 6),
    ("show app.rec", None, 6),
    ("overlap app.rec app.rec", None, 6),
];

pub fn run(bench: &Bench) -> Result<()> {
    let mut table = Table::new(
        "Looking at files: median stopwatch time and peak memory (95% intervals)",
        ["Program", "Job", "Peer's job", "runahead", "Peer", "Times as fast"],
    );
    for program in bench.programs.iter().filter(|program| !program.is_rust) {
        let folder = tempfile::tempdir()?;
        let file = |name: &str| folder.path().join(name);
        let app = program.profiling()?;
        std::os::unix::fs::symlink(&app, file("app"))?;
        std::os::unix::fs::symlink(program.cached_build("probes", PROBE_FLAGS)?, file("probes"))?;
        bench.profile(program, &app, &file("app.prof"))?;
        for kilohertz in [1, 10] {
            let mut perf = Command::new("perf");
            perf.args(["record", "--all-user", "-g", &format!("-F{kilohertz}000"), "-o"]);
            perf.arg(file(&format!("{kilohertz}kHz.data")));
            output(perf.arg(&app).args(program.arguments(Input::Train)))?;
        }
        for (job, peer, rounds) in JOBS {
            let shown = peer.map_or(String::new(), |(tool, line)| format!("{tool} {line}"));
            let peer = peer.filter(|_| bench.peers).map(|(tool, line)| match tool {
                "perf" => (Command::new(tool), line),
                _ => (llvm_tool(tool), line),
            });
            let lines = iter::once((bench.runahead([""; 0]), job)).chain(peer);
            let mut commands = Vec::from_iter(lines.map(|(mut command, line)| {
                command.args(line.split(' ')).current_dir(&folder);
                command
            }));
            let runs = time(&mut commands, bench.rounds(rounds), in_turn)?;
            let names = [program.name.clone(), job.into(), shown];
            table.row(names.into_iter().chain(compared(&runs)));
        }
    }
    table.print();
    Ok(())
}
