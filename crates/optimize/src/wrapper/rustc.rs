//! Wraps one run of rustc under Cargo.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};

use super::{BUILD, Entry, Journal, files_in, status_of};
use crate::flags::faithful_flags;
use crate::proof::Applied;
use crate::{Compiler, Family, Phase, flags};

/// The value of the last option that starts with `prefix`, however it is split into words.
fn value<'a>(args: &'a [OsString], flag: &str, prefix: &str) -> Option<&'a str> {
    let words: Vec<_> = args.iter().map(|arg| arg.to_str().unwrap_or_default()).collect();
    (0..words.len()).rev().find_map(|at| match words[at].strip_prefix(flag)? {
        "" => words.get(at + 1)?.strip_prefix(prefix),
        joined => joined.trim_start_matches('=').strip_prefix(prefix),
    })
}

/// `args` starts with the path of rustc.
pub(super) fn run(journal: &Journal, args: Vec<OsString>) -> Result<ExitStatus> {
    let rustc = Path::new(&args[0]);
    let mut command = Command::new(rustc);
    command.args(&args[1..]);
    let codegen = |prefix| value(&args, "-C", prefix);
    let name = value(&args, "--crate-name", "").unwrap_or_default();
    // Queries, build scripts' probes and code that runs at build time stay as they are.
    let is_product = value(&args, "--emit", "dep-info").is_some()
        && value(&args, "--json", "").is_some()
        && value(&args, "--crate-type", "proc-macro").is_none()
        && !name.starts_with("build_script_")
        && codegen("opt-level=").is_some_and(|level| level != "0");
    if !is_product {
        return status_of(&mut command);
    }

    let compiler = journal.compiler(rustc, || Compiler::detect(rustc))?;
    let orders = journal.orders()?;
    let remarks = journal.scratch()?;
    if let Some(phase) = &orders.phase {
        let has_more_debug_info = matches!(codegen("debuginfo="), Some("2" | "full"));
        let added = flags(&compiler, &orders.recipe, phase)?.compile.into_iter();
        command.args(added.filter(|flag| !(has_more_debug_info && flag == "-Cdebuginfo=1")));
        if orders.faithful {
            command.args(faithful_flags(&compiler, false));
        }
        if orders.needs_symbols() {
            command.args(["-Cstrip=none", "-Csplit-debuginfo=off"]);
        }
        if *phase != Phase::Profiling {
            command.arg("-Cremark=sample-profile-impl");
            command.arg(format!("-Zremark-dir={}", remarks.path().display()));
        }
        // Only rustc sees this, so no build script switches on nightly features; nor may any crate.
        if env::var_os("RUSTC_BOOTSTRAP").is_none() && !compiler.version.contains("nightly") {
            command.env("RUSTC_BOOTSTRAP", "1").arg("-Zallow-features=");
        }
    }
    let status = status_of(&mut command)?;
    if !status.success() {
        return Ok(status);
    }

    let folder = Path::new(value(&args, "--out-dir", "").context("Cargo gave rustc no --out-dir")?);
    let stem = folder.join(format!("{name}{}", codegen("extra-filename=").unwrap_or_default()));
    rebuild_in_other_builds(&stem.with_extension("d"), journal)?;
    let mut applied = Applied::default();
    for file in files_in(remarks.path())? {
        applied.merge(&Applied::read(Family::Rustc, BufReader::new(file))?);
    }
    let executable: Option<PathBuf> =
        Some(stem).filter(|file| orders.needs_symbols() && file.is_file());
    let unstripped = executable.map(|file| journal.keep_copy(&file)).transpose()?;
    journal.add(&Entry {
        compiler,
        compiles: true,
        optimizes: true,
        lto: false,
        shared: false,
        outputs: Vec::new(),
        unstripped,
        applied,
    })?;
    Ok(status)
}

/// Cargo cannot see our flags, so tell it that the crate depends on which build this is.
fn rebuild_in_other_builds(dep_info: &Path, journal: &Journal) -> Result<()> {
    let build = journal.folder().to_string_lossy().replace('\\', r"\\").replace('\n', r"\n");
    (File::options().append(true).open(dep_info))
        .and_then(|mut file| writeln!(file, "\n# env-dep:{BUILD}={build}"))
        .with_context(|| format!("cannot add to {}", dep_info.display()))
}
