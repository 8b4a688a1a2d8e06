//! A Cargo build, in a target folder of its own so that the user's stays valid.

use std::env;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::wrapper::{Journal, Orders, divert_rustc};
use crate::{Ingredient, Task, process};

/// Which of a workspace's programs to build, and how.
#[derive(Debug, Default)]
pub struct CargoTarget {
    /// `bin`, `example` or `bench`, and its name.
    pub named: Option<(&'static str, String)>,
    /// The package that holds it.
    pub package: Option<String>,
    /// By default `release`, or `bench` for a benchmark.
    pub profile: Option<String>,
    /// In place of the workspace's own.
    pub target_dir: Option<PathBuf>,
    /// Options that every Cargo command takes, such as `--manifest-path` and `--locked`.
    pub global_options: Vec<OsString>,
    /// More options for `cargo build`.
    pub build_options: Vec<OsString>,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_default_members: Vec<String>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    manifest_path: PathBuf,
    default_run: Option<String>,
    targets: Vec<Target>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct Target {
    kind: Vec<String>,
    name: String,
}

#[derive(Deserialize)]
struct Artifact {
    target: Target,
    executable: PathBuf,
}

/// One program of a workspace.
#[derive(Debug)]
pub struct Cargo {
    options: Vec<OsString>,
    profile: String,
    target: Target,
    package_folder: PathBuf,
    folder: PathBuf,
}

fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.arg(subcommand);
    command
}

impl Cargo {
    /// Picks the program as `cargo run` would.
    pub fn open(wanted: CargoTarget) -> Result<Self> {
        let mut query = cargo("metadata");
        query.args(["--no-deps", "--format-version=1"]).args(&wanted.global_options);
        let metadata: Metadata = serde_json::from_reader(BufReader::new(process::capture(
            &mut query,
            "`cargo metadata`",
        )?))?;
        let (package, target) = choose(&metadata, &wanted)?;
        let kind = &target.kind[0];
        let profile =
            wanted.profile.unwrap_or(if kind == "bench" { "bench" } else { "release" }.into());
        let chosen = [
            format!("--package={}", package.id),
            format!("--{kind}={}", target.name),
            format!("--profile={profile}"),
        ];
        Ok(Self {
            options: [
                wanted.global_options,
                wanted.build_options,
                chosen.map(OsString::from).into(),
            ]
            .concat(),
            profile,
            target: target.clone(),
            package_folder: package.manifest_path.parent().map(Path::to_owned).unwrap_or_default(),
            folder: wanted
                .target_dir
                .as_ref()
                .unwrap_or(&metadata.target_directory)
                .join("runahead"),
        })
    }

    /// Our part of the target folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs the program with `args` as `cargo run` or `cargo bench` would.
    pub fn task(&self, mut args: Vec<OsString>) -> Task {
        let is_bench = self.target.kind[0] == "bench";
        args.extend(is_bench.then(|| "--bench".into()));
        Task::Arguments(args, is_bench.then(|| self.package_folder.clone()))
    }

    /// The settings of the Cargo profile that stand for [`Ingredient::Lto`].
    pub(crate) fn lto_settings(&self) -> [String; 2] {
        ["lto=\"fat\"", "codegen-units=1"]
            .map(|setting| format!("profile.{}.{setting}", self.profile))
    }

    pub(super) fn build(&self, orders: &Orders, journal: &Journal) -> Result<PathBuf> {
        let mut command = cargo("build");
        command.args(&self.options).arg("--message-format=json-render-diagnostics");
        command.arg("--target-dir").arg(self.folder.join("build"));
        if orders.recipe.has(Ingredient::Lto) {
            command.args(self.lto_settings().map(|setting| format!("--config={setting}")));
        }
        divert_rustc(&mut command, journal)?;
        let messages = BufReader::new(process::capture(&mut command, "`cargo build`")?);
        ensure!(
            journal.entry_files().next().is_some(),
            "the Cargo profile `{}` does not optimize; choose one with an opt-level above 0",
            self.profile
        );
        let artifacts = messages
            .lines()
            .map_while(Result::ok)
            .flat_map(|line| serde_json::from_str::<Artifact>(&line));
        let artifact = artifacts.filter(|artifact| artifact.target == self.target).last();
        Ok(artifact
            .with_context(|| format!("`{}` is no executable", self.target.name))?
            .executable
            .canonicalize()?)
    }
}

fn choose<'a>(metadata: &'a Metadata, wanted: &CargoTarget) -> Result<(&'a Package, &'a Target)> {
    let is_wanted = |package: &&Package| match &wanted.package {
        Some(name) => package.name == *name,
        None => wanted.named.is_some() || metadata.workspace_default_members.contains(&package.id),
    };
    let programs = |package: &'a Package| {
        let is_program = |target: &&Target| ["bin", "example", "bench"].contains(&&*target.kind[0]);
        package.targets.iter().filter(is_program).map(move |target| (package, target))
    };
    let matches = |&(package, target): &(&Package, &Target)| match &wanted.named {
        Some((kind, name)) => target.kind[0] == *kind && target.name == *name,
        None => {
            target.kind[0] == "bin"
                && package.default_run.as_ref().is_none_or(|name| *name == target.name)
        }
    };
    let found: Vec<_> =
        metadata.packages.iter().filter(is_wanted).flat_map(programs).filter(matches).collect();
    if let [one] = found[..] {
        return Ok(one);
    }
    let choices: String = (metadata.packages.iter().flat_map(programs))
        .map(|(package, target)| {
            format!("\n  -p {} --{} {}", package.name, target.kind[0], target.name)
        })
        .collect();
    ensure!(
        !choices.is_empty(),
        "there is no binary, example or benchmark to run; add one that uses the library"
    );
    bail!("{} programs match; choose one:{choices}", found.len())
}
