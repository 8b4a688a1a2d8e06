//! The options of `cargo runahead`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use runahead_optimize::{Cargo, CargoTarget, Project};

use super::Common;

#[derive(clap::Args)]
#[command(version, override_usage = "cargo runahead [OPTIONS] [-- <ARGS>...]")]
pub struct Args {
    /// The program's arguments for typical work, to be recorded
    #[arg(last = true)]
    args: Vec<OsString>,
    /// The arguments to time it with, quoted as for a shell [default: those after --]
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    bench_args: Option<String>,
    /// The folder for the binaries, the profile and result.json [default: target/runahead]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    cargo: CargoOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cargo options")]
struct CargoOptions {
    /// The package that holds the program
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// Optimize this binary
    #[arg(long, value_name = "NAME", group = "program")]
    bin: Option<String>,
    /// Optimize this example
    #[arg(long, value_name = "NAME", group = "program")]
    example: Option<String>,
    /// Optimize this benchmark
    #[arg(long, value_name = "NAME", group = "program")]
    bench: Option<String>,
    /// The Cargo profile [default: release, or bench for a benchmark]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The same as --profile release
    #[arg(short, long, conflicts_with = "profile")]
    release: bool,
    /// Features to turn on
    #[arg(short = 'F', long)]
    features: Vec<OsString>,
    /// Turn on every feature
    #[arg(long)]
    all_features: bool,
    /// Turn off the default features
    #[arg(long)]
    no_default_features: bool,
    /// The target to build for; this machine must be able to run it
    #[arg(long, value_name = "TRIPLE")]
    target: Option<OsString>,
    /// Cargo's folder for what it builds
    #[arg(long, value_name = "DIR")]
    target_dir: Option<PathBuf>,
    /// How many jobs to build with
    #[arg(short, long, value_name = "N")]
    jobs: Option<OsString>,
    /// The path of Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<OsString>,
    /// Override a setting of Cargo's
    #[arg(long, value_name = "KEY=VALUE")]
    config: Vec<OsString>,
    /// Fail rather than change Cargo.lock
    #[arg(long)]
    locked: bool,
    /// Stay off the network
    #[arg(long)]
    offline: bool,
    /// Both --locked and --offline
    #[arg(long)]
    frozen: bool,
}

fn valued(flag: &str, values: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    values.into_iter().flat_map(|value| [flag.into(), value]).collect()
}

fn switches(flags: &[(&str, bool)]) -> Vec<OsString> {
    flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.into()).collect()
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = args.cargo;
    let kinds = [("bin", options.bin), ("example", options.example), ("bench", options.bench)];
    let cargo = Cargo::open(CargoTarget {
        named: kinds.into_iter().find_map(|(kind, name)| Some((kind, name?))),
        package: options.package,
        profile: options.profile.or(options.release.then(|| "release".into())),
        target_dir: options.target_dir,
        global_options: [
            valued("--manifest-path", options.manifest_path),
            valued("--config", options.config),
            switches(&[
                ("--locked", options.locked),
                ("--offline", options.offline),
                ("--frozen", options.frozen),
            ]),
        ]
        .concat(),
        build_options: [
            valued("--features", options.features),
            valued("--target", options.target),
            valued("--jobs", options.jobs),
            switches(&[
                ("--all-features", options.all_features),
                ("--no-default-features", options.no_default_features),
            ]),
        ]
        .concat(),
    })?;
    let bench = args
        .bench_args
        .map(|line| shlex::split(&line).context("--bench-args has an unclosed quote"));
    let bench =
        bench.transpose()?.map(|words| cargo.task(words.into_iter().map(OsString::from).collect()));
    let (train, output) =
        (cargo.task(args.args), args.output.unwrap_or_else(|| cargo.folder().to_owned()));
    args.common.run(Project::Cargo(cargo), train, bench, output)
}
