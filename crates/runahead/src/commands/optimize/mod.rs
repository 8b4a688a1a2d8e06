//! `optimize`, for any C or C++ build, and `cargo runahead`.

pub mod cargo;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use runahead_optimize::{Interrupted, Native, Options, Project, Task, optimize};

#[derive(clap::Args)]
pub struct Args {
    /// The shell command that builds the program with clang or GCC
    #[arg(long, value_name = "CMD")]
    build: String,
    /// The program that it makes
    #[arg(long, value_name = "FILE")]
    binary: PathBuf,
    /// A shell command that runs the program on typical work, to be recorded
    #[arg(long, value_name = "CMD")]
    run: String,
    /// A shell command to time [default: that of --run]
    #[arg(long, value_name = "CMD")]
    bench: Option<String>,
    /// A shell command to run before each build [default: make the object files look old]
    #[arg(long, value_name = "CMD")]
    clean: Option<String>,
    /// The folder for the binaries, the profile and result.json
    #[arg(short, long, value_name = "DIR", default_value = "runahead-out")]
    output: PathBuf,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Record the optimized binary, and lay it out again with BOLT
    #[arg(long)]
    bolt: bool,
    /// Also try LTO, probes, -O3, layout options and BOLT, and keep what is faster
    #[arg(long)]
    tune: bool,
    /// Start no trial of --tune whose builds would end later than this
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, requires = "tune")]
    budget: u32,
    /// Repeat a short training run for up to this long, to record more of it
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    repeat_for: u32,
    /// How many times to time each build; an interval needs 8 [default: 10 to 100, by its length]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    rounds: Option<u16>,
    /// Time two copies at once on one core: steadier, but only for single-threaded, CPU-bound
    /// commands that are safe to run twice at once
    #[arg(long)]
    side_by_side: bool,
    /// Accept a build that prints something other than the baseline does
    #[arg(long)]
    ignore_output: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let project = Project::Native(Native::new(args.build, args.clean, args.binary));
    args.common.run(project, Task::Shell(args.run), args.bench.map(Task::Shell), args.output)
}

impl Common {
    fn run(
        self,
        project: Project,
        train: Task,
        bench: Option<Task>,
        output: PathBuf,
    ) -> Result<ExitCode> {
        ensure!(output.as_os_str() != "-", "the results are several files; name a folder with -o");
        let Self { bolt, side_by_side, ignore_output, .. } = self;
        let tune = self.tune.then(|| Duration::from_secs(self.budget.into()));
        let repeat_for = Duration::from_secs(self.repeat_for.into());
        let rounds = self.rounds.map(usize::from);
        let options = Options {
            train,
            repeat_for,
            bench,
            bolt,
            tune,
            rounds,
            side_by_side,
            ignore_output,
            output,
        };
        match optimize(project, &options) {
            Ok(report) => write!(io::stdout(), "{report}")?,
            Err(error) => {
                let interrupted: Interrupted = error.downcast()?;
                eprintln!("runahead: {interrupted}");
                return Ok(ExitCode::from(128 + interrupted.signal as u8));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
