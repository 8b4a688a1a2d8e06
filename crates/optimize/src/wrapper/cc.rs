//! Wraps one run of clang or GCC.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufReader};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::{Command, ExitStatus};
use std::{env, thread};

use anyhow::{Context, Result};

use super::cc_line::{CcLine, without_stripping};
use super::protocol::{DIVERTED, Role, WRAPPER, role};
use super::{Entry, Journal, Orders, files_in, path_of, status_of, variable};
use crate::flags::{ALIGN_FUNCTIONS, faithful_flags};
use crate::proof::Applied;
use crate::{Compiler, Family, Ingredient, Phase, flags};

/// `name` is what the build called `program`, which decides between C and C++.
pub(super) fn run(
    journal: &Journal,
    program: &Path,
    name: &OsStr,
    mut args: Vec<OsString>,
) -> Result<ExitStatus> {
    if role(program.as_os_str().as_bytes()) == Some(Role::Launcher) {
        return skip_launcher(program, name, &args);
    }
    forget_diversion();
    let mut command = Command::new(program);
    command.arg0(name);
    let line = CcLine::parse(&args);
    let known = (line.compiles || line.links)
        .then(|| journal.compiler(program, || Compiler::detect(program)));
    let Some(Ok(compiler)) = known else {
        return Err(command.args(args).exec()).context("cannot run the compiler");
    };
    let orders = journal.orders()?;
    let phase = orders.phase_for(compiler.family);
    let keeps_symbols = line.links && orders.needs_symbols();
    if keeps_symbols {
        args = without_stripping(args);
    }
    let inputs = args.split_off(args.iter().position(|arg| arg == "--").unwrap_or(args.len()));
    command.args(args);
    if let Some(phase) = phase {
        command.args(added_flags(&compiler, &orders, phase, &line)?);
    }
    if keeps_symbols {
        // It identifies the file even after the build has rewritten its library path.
        command.arg("-Wl,--build-id");
    }
    let lto = line.lto || phase.is_some() && orders.recipe.has(Ingredient::Lto);
    let (status, applied) = match phase {
        Some(Phase::Optimized(_)) => {
            let link_time = lto && line.links;
            run_for_evidence(command, &inputs, compiler.family, link_time, journal)?
        }
        _ => (status_of(command.args(inputs))?, Applied::default()),
    };
    if status.success() {
        let outputs = line.outputs.iter().filter(|output| output.is_file()).map(path::absolute);
        let outputs = outputs.collect::<io::Result<Vec<_>>>()?;
        let linked = outputs.first().filter(|_| keeps_symbols);
        let unstripped = linked.map(|file| journal.keep_copy(file)).transpose()?;
        let (compiles, optimizes) = (line.compiles, line.optimizes());
        journal.add(&Entry {
            compiler,
            compiles,
            optimizes,
            lto: line.lto,
            shared: line.shared,
            outputs,
            unstripped,
            applied,
        })?;
    }
    Ok(status)
}

/// Lets the real compiler, and whatever it starts, run as itself.
#[allow(unsafe_code)]
fn forget_diversion() {
    for name in [WRAPPER, DIVERTED] {
        // SAFETY: the wrapper has started no thread yet.
        unsafe { env::remove_var(variable(name)) };
    }
}

/// Runs the compiler of `sccache cc …` here, where it is diverted in turn.
fn skip_launcher(program: &Path, name: &OsStr, args: &[OsString]) -> Result<ExitStatus> {
    let mut command;
    match args.split_first().filter(|(first, _)| role(first.as_bytes()) == Some(Role::Compiler)) {
        Some((compiler, rest)) => {
            command = Command::new(compiler);
            command.args(rest).env_remove(variable(DIVERTED));
        }
        None => {
            forget_diversion();
            command = Command::new(program);
            command.arg0(name).args(args);
        }
    }
    status_of(&mut command)
}

fn added_flags(
    compiler: &Compiler,
    orders: &Orders,
    phase: &Phase,
    line: &CcLine,
) -> Result<Vec<String>> {
    let recipe = if line.lto { orders.recipe.with(Ingredient::Lto) } else { orders.recipe.clone() };
    let flags = flags(compiler, &recipe, phase)?;
    let wanted = [(line.compiles, flags.compile), (line.links, flags.link)];
    let mut added: Vec<_> =
        wanted.into_iter().filter(|part| part.0).flat_map(|part| part.1).collect();
    // The user's own choices stay: their debug info, kind of LTO and alignment, and levels other
    // than -O2.
    added.retain(|flag| match flag.as_str() {
        "-g" => false,
        "-flto=thin" | "-flto=auto" | "-fuse-ld=lld" => !line.lto,
        "-O3" => line.level.as_deref().map_or(!line.compiles, |level| level == "2"),
        ALIGN_FUNCTIONS => {
            !line.aligns_functions && !matches!(line.level.as_deref(), Some("s" | "z"))
        }
        _ => true,
    });
    if orders.faithful {
        added.extend(faithful_flags(compiler, line.links && line.lto));
    }
    if !line.debug_info {
        // Lines and inlined calls are all that a profile needs, and much quicker to write.
        added.push("-g1".into());
    }
    if *phase == Phase::Profiling {
        added.push("-gno-split-dwarf".into());
    }
    if compiler.family == Family::Clang {
        // -Werror must not trip over what we add.
        added.extend(["-Qunused-arguments", "-Wno-backend-plugin"].map(String::from));
    }
    Ok(added)
}

/// Runs a compiler that reads the profile, and has it say what it applied.
fn run_for_evidence(
    mut command: Command,
    inputs: &[OsString],
    family: Family,
    link_time: bool,
    journal: &Journal,
) -> Result<(ExitStatus, Applied)> {
    // A pipe, since each source file of a command would overwrite a file.
    let (reader, writer) = io::pipe()?;
    let pipe = path_of(writer.as_raw_fd());
    let from_linker = journal.scratch()?;
    if family == Family::Gcc {
        command.arg(format!("-fdump-ipa-cgraph={pipe}"));
    } else {
        for word in ["-opt-record-file", &pipe, "-opt-record-passes", Applied::LLVM_PASSES] {
            command.args(["-Xclang", word]);
        }
        if link_time {
            let file = format!("filename={}/remarks", from_linker.path().display());
            for option in [file, format!("passes={}", Applied::LLVM_PASSES)] {
                command.args(["-Xlinker", &format!("-plugin-opt=opt-remarks-{option}")]);
            }
        }
    }
    let reading = thread::spawn(move || Applied::read(family, BufReader::new(reader)));
    let status = status_of(command.args(inputs))?;
    drop(writer);
    let mut applied = reading.join().expect("reading does not panic")?;
    for file in files_in(from_linker.path())? {
        applied.merge(&Applied::read(family, BufReader::new(file))?);
    }
    Ok((status, applied))
}
