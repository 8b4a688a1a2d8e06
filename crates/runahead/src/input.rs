//! The files that `show`, `merge` and `overlap` take, told apart by content.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use runahead_files::Contents;
use runahead_profile::{DiscriminatorPass, Profile, ReadError, ReadOptions, Summary};
use runahead_recording::{Recording, Rows};

/// What a file holds. Each command has a module for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Recording,
    Contextual,
    /// Also anything unknown: text has no magic, and its reader names many other kinds of file.
    Samples,
}

impl Kind {
    fn of(data: &[u8]) -> Self {
        if data.starts_with(runahead_recording::MAGIC) {
            Self::Recording
        } else if runahead_contextual::Profile::recognizes(data) {
            Self::Contextual
        } else {
            Self::Samples
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Recording => "a recording",
            Self::Contextual => "a contextual profile",
            Self::Samples => "a sample profile",
        }
    }
}

pub struct Input {
    pub path: PathBuf,
    pub kind: Kind,
    pub data: Contents,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let stream = crate::files::open(path)?;
        let data = match runahead_perf::is_perf(stream.head()) {
            true => crate::files::recording_in(stream, path)?.to_bytes().into(),
            false => {
                stream.into_contents().with_context(|| format!("cannot read {}", path.display()))?
            }
        };
        Ok(Self { path: path.to_owned(), kind: Kind::of(&data), data })
    }

    /// Calls `read` with the contents, which must be of `kind`, and puts the path in any error.
    pub fn parse<T, E>(&self, kind: Kind, read: impl FnOnce(&[u8]) -> Result<T, E>) -> Result<T>
    where
        Result<T, E>: Context<T, E>,
    {
        let path = self.path.display();
        ensure!(self.kind == kind || !self.data.is_empty(), "{path} is empty; copy it again");
        let wanted = kind.name();
        match self.kind {
            found if found == kind => {}
            // That may be anything.
            Kind::Samples => bail!("{path} is not {wanted}; give files of one kind"),
            found => bail!("{path} is not {wanted}, but {}", found.name()),
        }
        read(&self.data).with_context(|| path.to_string())
    }

    pub fn recording(&self) -> Result<Recording> {
        self.parse(Kind::Recording, Recording::from_bytes)
    }

    pub fn rows(&self) -> Result<Rows> {
        self.parse(Kind::Recording, Rows::from_bytes)
    }

    pub fn contextual(&self) -> Result<runahead_contextual::Profile> {
        self.parse(Kind::Contextual, runahead_contextual::Profile::from_bytes)
    }

    pub fn profile(&self, options: &ReadOptions) -> Result<Profile> {
        self.parse(Kind::Samples, |data| Profile::read(data, options))
    }

    /// The sample profile, for a command that takes no other kind of file.
    pub fn only_profile(&self) -> Result<Profile> {
        let advice = match self.kind {
            Kind::Samples => return self.profile(&ReadOptions::default()),
            Kind::Recording => "make a profile of it with `runahead gen`",
            Kind::Contextual => "name a sample profile",
        };
        bail!("{} is {}; {advice}", self.path.display(), self.kind.name())
    }

    /// The summary that a compiler would use, given all of this file's `profile`.
    pub fn summary(&self, profile: &Profile) -> Result<Summary> {
        self.parse(Kind::Samples, |data| {
            let stored = runahead_profile::stored_summary(data)?;
            Ok::<_, ReadError>(stored.unwrap_or_else(|| profile.summary()))
        })
    }

    /// Fails if any of a group of flags, which are for sample profiles, is set for another kind.
    pub fn refuse_sample_flags<T: Default + PartialEq>(&self, flags: &T) -> Result<()> {
        ensure!(
            self.kind == Kind::Samples || *flags == T::default(),
            "{} is {}, but some of the flags are for sample profiles; --help lists them",
            self.path.display(),
            self.kind.name()
        );
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "verbatim")]
enum Pass {
    Base,
    Pass1,
    Pass2,
    Pass3,
    #[value(name = "PassLast", alias = "Pass4")]
    Last,
}

/// The flags for reading sample profiles.
#[derive(clap::Args, Default, PartialEq)]
pub struct ReadFlags {
    /// Expect sample profiles; they are recognised without it
    #[arg(long)]
    sample: bool,
    #[arg(long, hide = true, alias = "memory")]
    instr: bool,
    /// Take discriminators as flow-sensitive, which a text profile cannot say itself
    #[arg(long)]
    profile_isfs: bool,
    /// Drop the flow-sensitive discriminator bits of later passes
    #[arg(long, value_name = "PASS", ignore_case = true)]
    fs_discriminator_pass: Option<Pass>,
}

impl ReadFlags {
    pub fn options(&self) -> Result<ReadOptions> {
        ensure!(!self.instr, "runahead reads no instrumentation profiles; use llvm-profdata");
        let pass = match self.fs_discriminator_pass {
            Some(Pass::Base) => DiscriminatorPass::Base,
            Some(Pass::Pass1) => DiscriminatorPass::Pass1,
            Some(Pass::Pass2) => DiscriminatorPass::Pass2,
            Some(Pass::Pass3) => DiscriminatorPass::Pass3,
            Some(Pass::Last) | None => DiscriminatorPass::Last,
        };
        Ok(ReadOptions { flow_sensitive: self.profile_isfs, pass, ..ReadOptions::default() })
    }
}
