//! What pseudo-probes and calling contexts gain, beside line profiles and instrumented PGO.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::Bench;
use crate::commands::output;
use crate::corpus::{Input, PROBE_FLAGS, Program};
use crate::race::race;

const THIN_LTO: &[&str] = &["-flto=thin", "-fuse-ld=lld"];

/// A column's title, whether its build has probes, and its flags for `gen`.
type Kind = (&'static str, bool, &'static [&'static str]);

const KINDS: [Kind; 4] = [
    ("Lines", false, &[]),
    ("Contexts", true, &[]),
    ("Probes alone", true, &["--contexts=0"]),
    ("Contexts, llvm-profgen's defaults", true, &["--generate-merged-base-profiles=0"]),
];

pub fn run(bench: &Bench) -> Result<()> {
    let tables = [("without LTO", &[][..], &KINDS[..]), ("with ThinLTO", THIN_LTO, &KINDS[..2])];
    for (title, lto, kinds) in tables {
        let columns: Vec<_> = kinds.iter().map(|kind| kind.0).chain(["Instrumented PGO"]).collect();
        let title = format!("Speed-up over `-O2` by kind of profile, {title} (95% intervals)");
        let programs = bench.programs.iter().filter(|program| !program.is_rust);
        race(&title, &columns, bench.rounds(6), programs, |program, folder| {
            let mut builds = optimize(bench, program, kinds, lto, folder)?;
            if bench.peers {
                builds.push(program.instrumented_pgo(lto)?);
            }
            Ok(builds)
        })?;
    }
    Ok(())
}

fn optimize(
    bench: &Bench,
    program: &Program,
    kinds: &[Kind],
    lto: &[&str],
    folder: &Path,
) -> Result<Vec<PathBuf>> {
    let build = |&(title, has_probes, choices): &Kind| {
        let (label, flags) = match has_probes {
            true => ("probes", PROBE_FLAGS),
            false => ("profiling", program.profiling_flags()),
        };
        let binary = program.cached_build(label, flags)?;
        let [recording, profile, optimized] =
            [label, "profile", title].map(|name| folder.join(name));
        if !recording.exists() {
            output(&mut bench.record(&recording, &[], &program.command(&binary, Input::Train)))?;
        }
        let mut generate = bench.runahead(["gen", "--binary"]);
        output(generate.args([&binary, &recording]).args(choices).arg("-o").arg(&profile))?;
        let use_profile = format!("-fprofile-sample-use={}", profile.display());
        program.build(&[flags, lto, &[&use_profile]].concat(), &optimized)?;
        Ok(optimized)
    };
    kinds.iter().map(build).collect()
}
