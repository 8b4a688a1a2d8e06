//! Which compiler a program is, and what it can do.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use runahead_profile::Format;
use serde::{Deserialize, Serialize};

/// The compilers that read sample profiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    /// LLVM's C and C++ compiler.
    Clang,
    /// GNU's.
    Gcc,
    /// Rust's.
    Rustc,
}

/// A compiler that was asked what it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiler {
    /// How to run it.
    pub path: PathBuf,
    /// Which one it is.
    pub family: Family,
    /// Such as `22.1.8`.
    pub version: String,
    /// The profiling options that this rustc has, such as `-Zprofile-sample-use`.
    rustc_options: Vec<String>,
    /// Whether its LLVM has `-opt-disable`.
    pub(crate) can_disable_passes: bool,
}

impl Compiler {
    /// Runs the compiler to learn its family and version.
    pub fn detect(path: &Path) -> Result<Self> {
        let ask = |args: &[&str]| -> Result<String> {
            let mut command = Command::new(path);
            command.args(args).env("LC_ALL", "C").env("RUSTC_BOOTSTRAP", "1").stdin(Stdio::null());
            let output =
                command.output().with_context(|| format!("cannot run {}", path.display()))?;
            Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
        };
        let mut rustc_options = Vec::new();
        let (family, version) = match identify(&ask(&["-v", "--version"])?) {
            Some(found) => found,
            None => bail!("{} is not clang, GCC or rustc", path.display()),
        };
        if family == Family::Rustc {
            for prefix in ["-C", "-Z"] {
                let help = ask(&[prefix, "help"])?;
                let names = help.lines().filter_map(|line| {
                    Some(line.trim().strip_prefix(prefix)?.trim().split_once('=')?.0)
                });
                let profiling = names.filter(|name| name.contains("profil"));
                rustc_options.extend(profiling.map(|name| format!("{prefix}{name}")));
            }
        }
        // Vendors number their releases in their own ways, so ask rather than compare versions.
        let llvm_help = match family {
            Family::Clang => ask(&["-mllvm", "--help-hidden", "-xc", "-fsyntax-only", "-"])?,
            Family::Rustc => ask(&["-Cllvm-args=--help-hidden", "--print=sysroot"])?,
            Family::Gcc => String::new(),
        };
        let can_disable_passes = llvm_help.contains("-opt-disable=");
        Ok(Self { path: path.to_owned(), family, version, rustc_options, can_disable_passes })
    }

    /// The first number of its version.
    pub fn major(&self) -> u32 {
        self.version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }

    /// The file format that it reads.
    pub fn profile_format(&self) -> Result<Format> {
        Ok(match (self.family, self.major()) {
            (Family::Gcc, ..12) => bail!("{self} is too old; use GCC 12 or later, or clang"),
            (Family::Gcc, 12..16) => Format::Afdo2,
            (Family::Gcc, _) => Format::Afdo3,
            _ => Format::ExtBinary,
        })
    }

    /// This rustc's spelling of the option that ends in `name`, the stable one if it has both.
    pub(crate) fn rustc_option(&self, name: &str) -> Result<&str> {
        let found = self.rustc_options.iter().find(|option| option.ends_with(name));
        found.map(String::as_str).with_context(|| format!("{self} has no {name} option; update it"))
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.family {
            Family::Clang => "clang",
            Family::Gcc => "GCC",
            Family::Rustc => "rustc",
        };
        write!(f, "{name} {}", self.version)
    }
}

fn identify(banner: &str) -> Option<(Family, String)> {
    let markers = [
        (Family::Clang, "clang version "),
        (Family::Gcc, "\ngcc version "),
        (Family::Rustc, "\nrelease: "),
    ];
    markers.into_iter().find_map(|(family, marker)| {
        Some((family, banner.split_once(marker)?.1.split_whitespace().next()?.to_owned()))
    })
}
