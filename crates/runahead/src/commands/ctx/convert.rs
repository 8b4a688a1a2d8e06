//! The `ctx` commands that read one profile and write another.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use runahead_contextual::{Profile, Version};

use crate::files;
use crate::input::Input;

#[derive(clap::Args)]
pub struct Args {
    /// The profile, as CTXP or YAML [default: standard input]
    #[arg(value_name = "FILE", conflicts_with = "input")]
    file: Option<PathBuf>,
    /// The same, as llvm-ctxprof-util takes it
    #[arg(long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    input: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, long, default_value = "-", value_name = "FILE")]
    output: PathBuf,
    /// Write the form of this LLVM release [default: that of the input]
    #[arg(long, value_name = "VERSION", value_parser = super::release)]
    llvm: Option<Version>,
}

impl Args {
    fn input(&self) -> &PathBuf {
        self.file.as_ref().unwrap_or(&self.input)
    }

    pub fn read(&self) -> Result<Profile> {
        files::refuse_to_replace(&self.output, [self.input()])?;
        // Whatever it looks like, the reader says best what is wrong with it.
        let input = Input::open(self.input())?;
        Profile::from_bytes(&input.data).with_context(|| input.path.display().to_string())
    }

    pub fn read_flattened(&self) -> Result<Profile> {
        let flat = self.read()?.flatten().with_context(|| self.input().display().to_string())?;
        Ok(Profile { flat, ..Profile::default() })
    }

    pub fn write(&self, mut profile: Profile, yaml: bool) -> Result<()> {
        profile.version = self.llvm.unwrap_or(profile.version);
        if profile.version == Version::One {
            ensure!(
                !profile.roots.is_empty() || profile.flat.is_empty(),
                "the result has only flat counters, which need LLVM 21 or later"
            );
            let unhandled: usize = profile.roots.values().map(|root| root.unhandled.len()).sum();
            if let dropped @ 1.. = unhandled + profile.flat.len() {
                eprintln!(
                    "runahead: warning: LLVM 19 and 20 take only contexts, so {dropped} flat and \
                     unhandled functions are left out"
                );
            }
        }
        if yaml {
            return files::write(&self.output, |out| profile.write_yaml(out));
        }
        files::refuse_terminal(&self.output)?;
        files::write(&self.output, |out| out.write_all(&profile.to_bytes()))
    }
}
