//! The benchmark command. Each section prints a Markdown table of runahead beside its peers;
//! docs/benchmarks.md has the methods and the current figures.

mod commands;
mod corpus;
mod machine;
mod race;
mod sections;
mod table;

use std::env;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::commands::output;
use crate::corpus::{Input, Program};
use crate::sections::Section;

/// Measures runahead beside its peers.
#[derive(Parser)]
struct Cli {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    /// Programs of the corpus or its groups (core, more, large), separated by commas
    #[arg(long, value_delimiter = ',', default_value = "core")]
    programs: Vec<String>,
    /// How many times to time each command [default: by section]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: Option<u16>,
    /// Measure runahead alone
    #[arg(long)]
    no_peers: bool,
    /// The binary to measure [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    runahead: Option<PathBuf>,
    /// Where to keep builds and peers' results between runs [default: beside this program]
    #[arg(long, value_name = "DIR", env = "RUNAHEAD_BENCH_CACHE")]
    cache: Option<PathBuf>,
    /// Run this section in this process
    #[arg(long, hide = true)]
    only: Option<Section>,
}

/// What every section is given.
pub struct Bench {
    /// The chosen programs of the corpus.
    pub programs: Vec<Program>,
    /// Whether to measure the peers too.
    pub peers: bool,
    /// A folder for what is slow to make and does not depend on runahead.
    pub cache: PathBuf,
    runahead: PathBuf,
    rounds: Option<u16>,
}

impl Bench {
    /// A command that runs the binary being measured.
    pub fn runahead(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(&self.runahead);
        command.args(args);
        command
    }

    /// A command that records `target`'s program and arguments.
    pub fn record(&self, recording: &Path, options: &[&str], target: &Command) -> Command {
        let mut command = self.runahead(["record", "-o"]);
        command.arg(recording).args(options).arg("--");
        command.arg(target.get_program()).args(target.get_args());
        command
    }

    /// What `show --json` says of a recording.
    pub fn summary(&self, recording: &Path) -> Result<serde_json::Value> {
        Ok(serde_json::from_str(&output(self.runahead(["show", "--json"]).arg(recording))?)?)
    }

    /// Records `binary` on the program's training input, and writes its profile.
    pub fn profile(&self, program: &Program, binary: &Path, profile: &Path) -> Result<()> {
        self.profile_as("extbinary", program, binary, profile)
    }

    /// The same in another of `gen`'s formats.
    pub fn profile_as(
        &self,
        format: &str,
        program: &Program,
        binary: &Path,
        profile: &Path,
    ) -> Result<()> {
        let recording = profile.with_extension("rec");
        output(&mut self.record(&recording, &[], &program.command(binary, Input::Train)))?;
        output(
            self.runahead(["gen", "--format", format, "--binary"])
                .args([binary, &recording])
                .arg("-o")
                .arg(profile),
        )
        .map(drop)
    }

    /// The number of rounds that the user asked for, or else the section's own.
    pub fn rounds(&self, default: usize) -> usize {
        self.rounds.map_or(default, usize::from)
    }
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let this = env::current_exe()?;
    let cache = path::absolute(cli.cache.unwrap_or_else(|| this.with_file_name("bench-cache")))?;
    let bench = Bench {
        programs: corpus::programs(&cli.programs, &cache)?,
        peers: !cli.no_peers,
        cache,
        runahead: path::absolute(cli.runahead.unwrap_or_else(|| this.with_file_name("runahead")))?,
        rounds: cli.rounds,
    };
    match cli.only {
        Some(section) => section.run(&bench),
        None if cli.sections.is_empty() => run_each(&this, Section::value_variants()),
        None => run_each(&this, &cli.sections),
    }
}

/// Gives each section a process, since a command's peak memory starts at that of its parent. A
/// whole run takes hours, so one failure does not end it.
fn run_each(this: &Path, sections: &[Section]) -> Result<()> {
    println!("{}", machine::describe()?);
    let mut failed = Vec::new();
    for value in sections.iter().filter_map(Section::to_possible_value) {
        let (name, started) = (value.get_name(), Instant::now());
        if !Command::new(this)
            .args(["--only", name])
            .args(env::args_os().skip(1))
            .status()?
            .success()
        {
            failed.push(name.to_owned());
        }
        eprintln!("{name} took {} s", started.elapsed().as_secs());
    }
    ensure!(failed.is_empty(), "these sections failed: {}", failed.join(", "));
    Ok(())
}
