//! `ctx roots`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use runahead_binary::Storage;
use runahead_files::Printable;
use runahead_report::{Binaries, SuggestedRoot, demangle, suggest_roots};

use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// Recordings of an optimized build, without the instrumentation
    #[arg(required = true, value_name = "RECORDING")]
    recordings: Vec<PathBuf>,
    /// The program or library to be instrumented [default: the one that ran most]
    #[arg(long, value_name = "FILE")]
    binary: Vec<PathBuf>,
    /// Print only the compiler flags
    #[arg(long)]
    flags: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let recording = files::read_recordings(&args.recordings)?;
    let shares = recording.module_shares();
    ensure!(!shares.is_empty(), runahead_generate::Error::EmptyRecording);
    ensure!(
        !recording.branches.is_empty(),
        "plain samples do not show how often a function is called; use `runahead record`"
    );
    let storage = Storage::default();
    let binaries = Binaries::find(&storage, &recording.modules, &args.binary)?;
    let is_chosen = |&(id, module): &_| match binaries.get(id) {
        Some(binary) if args.binary.is_empty() => {
            module == shares[0].0 && !binary.symbols().all().is_empty()
        }
        Some(binary) => args.binary.iter().any(|path| path == binary.path()),
        None => false,
    };
    let modules: Vec<_> = recording.modules.iter().filter(is_chosen).map(|(id, _)| id).collect();
    ensure!(
        !modules.is_empty(),
        "{} ran most, but is gone, rebuilt or stripped; name the program with --binary",
        shares[0].0
    );
    let roots = suggest_roots(&recording, &binaries, &modules);
    ensure!(
        !roots.is_empty(),
        "no function with much work under it was seen to be called often; \
         record for longer or with a higher --overhead, or take `main` as the root"
    );
    let flag = |root: &SuggestedRoot| format!("-mllvm -profile-context-root={}", root.symbol);
    let flags = roots.iter().map(flag).collect::<Vec<_>>().join(" ");
    files::write(Path::new("-"), |out| {
        if !args.flags {
            writeln!(out, " Work  Calls seen  Function")?;
            for SuggestedRoot { symbol, share, calls_seen } in &roots {
                let name = demangle(symbol.as_bytes());
                writeln!(out, "{:4.0}%  {calls_seen:10.0}  {}", share * 100.0, Printable(&name))?;
            }
            writeln!(out, "\nCompile every file with:")?;
        }
        writeln!(out, "{}", Printable(&flags))
    })
}
