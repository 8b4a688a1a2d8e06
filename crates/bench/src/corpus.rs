//! The programs in workloads/, and their builds.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use serde::Deserialize;

use crate::commands::{llvm_tool, output};

const WORKLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../workloads");

/// What clang needs for a probe profile.
pub const PROBE_FLAGS: &[&str] = &["-g", "-fpseudo-probe-for-profiling"];

/// The two inputs of a program.
#[derive(Clone, Copy)]
pub enum Input {
    /// What profiles are made from.
    Train,
    /// What speed is measured on.
    Ref,
}

#[derive(Clone)]
pub struct Program {
    pub name: String,
    pub is_rust: bool,
    /// Its Cargo.toml, if it is Rust.
    pub manifest: Option<PathBuf>,
    /// Whether its previous release can be built too.
    pub has_previous: bool,
    arguments: [Vec<String>; 2],
    cache: PathBuf,
    /// Replaces `$CC` and `$CXX`.
    gcc: Option<String>,
}

/// The script that builds the programs.
pub fn workload() -> Command {
    Command::new(Path::new(WORKLOADS).join("workload"))
}

/// What `workload describe` prints.
#[derive(Deserialize)]
struct Description {
    train: Vec<String>,
    r#ref: Vec<String>,
    manifest: Option<PathBuf>,
    has_previous: bool,
}

/// The programs with these names, or in these groups.
pub fn programs(names: &[String], cache: &Path) -> Result<Vec<Program>> {
    let open = |name: &str| {
        let described = output(workload().args(["describe", name]))?;
        let Description { train, r#ref, manifest, has_previous } =
            serde_json::from_str(&described)?;
        Ok(Program {
            name: name.to_owned(),
            is_rust: manifest.is_some(),
            manifest,
            has_previous,
            arguments: [train, r#ref],
            cache: cache.join(name),
            gcc: None,
        })
    };
    output(workload().arg("list").args(names))?.lines().map(open).collect()
}

impl Program {
    pub fn arguments(&self, input: Input) -> &[String] {
        &self.arguments[input as usize]
    }

    /// A command that runs one build of this program.
    pub fn command(&self, binary: impl AsRef<OsStr>, input: Input) -> Command {
        let mut command = Command::new(binary);
        command.args(self.arguments(input));
        command
    }

    /// The same program, built by `gcc` and the g++ beside it.
    pub fn with_gcc(&self, gcc: &str) -> Self {
        Self { gcc: Some(gcc.to_owned()), cache: self.cache.join("gcc"), ..self.clone() }
    }

    /// Where its builds are kept.
    pub fn folder(&self) -> &Path {
        &self.cache
    }

    /// Makes `command` build with this program's compiler.
    pub fn choose_compiler(&self, command: &mut Command) {
        if let Some((before, after)) = self.gcc.as_ref().and_then(|gcc| gcc.rsplit_once("gcc")) {
            command
                .env("CC", format!("{before}gcc{after}"))
                .env("CXX", format!("{before}g++{after}"));
        }
    }

    /// The ordinary build: `-O2`, or Cargo's release profile.
    pub fn baseline(&self) -> Result<PathBuf> {
        self.cached_build("baseline", &[])
    }

    /// The build to record, with the debug info that line profiles need.
    pub fn profiling(&self) -> Result<PathBuf> {
        self.cached_build("profiling", self.profiling_flags())
    }

    /// Builds `binary` with a sample profile of [`Self::profiling`].
    pub fn build_with_profile(&self, profile: &Path, binary: &Path) -> Result<()> {
        let flag = if self.is_rust { "-Zprofile-sample-use" } else { "-fprofile-sample-use" };
        let flag = format!("{flag}={}", profile.display());
        self.build(&[self.profiling_flags(), &[&flag]].concat(), binary)
    }

    /// The peer: the compiler's instrumented PGO, trained on `train`. `flags` must not change what
    /// is instrumented, since only the final build gets them.
    pub fn instrumented_pgo(&self, flags: &[&str]) -> Result<PathBuf> {
        let prefix = if self.is_rust { "-C" } else { "-f" };
        let profile = self.cached("counters", (), |profile| {
            let [counting, raw] = ["counting", "raw"].map(|name| profile.with_file_name(name));
            self.build(&[&format!("{prefix}profile-generate")], &counting)?;
            output(self.command(&counting, Input::Train).env("LLVM_PROFILE_FILE", &raw))?;
            output(llvm_tool("llvm-profdata").arg("merge").arg(&raw).arg("-o").arg(profile))
                .map(drop)
        })?;
        let use_profile = format!("{prefix}profile-use={}", profile.display());
        self.cached("instrumented-pgo", flags, |binary| {
            self.build(&[flags, &[&use_profile]].concat(), binary)
        })
    }

    /// The ordinary build with more flags, made once.
    pub fn cached_build(&self, label: &str, flags: &[&str]) -> Result<PathBuf> {
        self.cached(label, flags, |binary| self.build(flags, binary))
    }

    /// The file that `make` writes, made once for each `label`, `key` and compiler.
    pub fn cached(
        &self,
        label: &str,
        key: impl Hash,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (key, env::var_os("CC"), env::var_os("CXX")).hash(&mut hasher);
        self.gcc.iter().for_each(|gcc| gcc.hash(&mut hasher));
        let path = self.cache.join(format!("{label}-{:08x}", hasher.finish() as u32));
        if !path.exists() {
            eprintln!("{}: making {label}", self.name);
            fs::create_dir_all(&self.cache)?;
            let folder = tempfile::tempdir_in(&self.cache)?;
            let unfinished = folder.path().join(&self.name);
            make(&unfinished)?;
            fs::rename(unfinished, &path)?;
        }
        Ok(path)
    }

    /// The flags of [`Self::profiling`].
    pub fn profiling_flags(&self) -> &'static [&'static str] {
        match self.is_rust {
            true => &["-Cdebuginfo=1", "-Zdebug-info-for-profiling"],
            false => &["-g", "-fdebug-info-for-profiling", "-funique-internal-linkage-names"],
        }
    }

    /// The ordinary build with more flags.
    pub fn build(&self, flags: &[&str], binary: &Path) -> Result<()> {
        let mut command = workload();
        command.args(["build", &self.name]).arg(binary);
        self.choose_compiler(&mut command);
        if self.is_rust {
            // Unlocks the -Z flags. It changes symbol names too, so every build gets it.
            command.env("RUSTC_BOOTSTRAP", "1").env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        } else {
            command.env("CFLAGS", shlex::try_join(["-O2"].iter().chain(flags).copied())?);
        }
        output(&mut command).map(drop)
    }
}
