//! What a report is about, and the binaries that explain it.

use std::mem::discriminant;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use runahead_binary::{Binary, Storage};
use runahead_profile::ReadOptions;
use runahead_recording::Recording;
use runahead_report::{Binaries, Report};

use crate::input::{Input, Kind};
use crate::{files, store};

enum Contents {
    Recording(Recording),
    Samples(runahead_profile::Profile),
    Contextual(runahead_contextual::Profile),
}

pub struct Subject<'a> {
    paths: &'a [PathBuf],
    binaries: &'a [PathBuf],
    contents: Contents,
}

/// A recording says which files it needs. A profile has only those that the user names.
pub struct Opened<'s> {
    recorded: Option<Binaries<'s>>,
    named: Vec<Binary<'s>>,
}

impl<'a> Subject<'a> {
    pub fn read(paths: &'a [PathBuf], binaries: &'a [PathBuf]) -> Result<Self> {
        let all = files::files_under_all(paths)?;
        let first = Input::open(&all[0])?;
        ensure!(
            first.kind == Kind::Recording || all.len() == 1,
            "{} is no recording, and only recordings add up here; join profiles with `runahead \
             merge`, or compare two with --baseline",
            first.path.display()
        );
        let contents = match first.kind {
            Kind::Recording => {
                Contents::Recording(files::add_recordings(first.recording()?, &all[1..])?)
            }
            Kind::Contextual => Contents::Contextual(first.contextual()?),
            Kind::Samples => Contents::Samples(first.profile(&ReadOptions::default())?),
        };
        Ok(Self { paths, binaries, contents })
    }

    pub fn recording(&self) -> Option<&Recording> {
        match &self.contents {
            Contents::Recording(recording) => Some(recording),
            _ => None,
        }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        discriminant(&self.contents) == discriminant(&other.contents)
    }

    pub fn open<'s>(&'s self, storage: &'s Storage, store: &store::Flags) -> Result<Opened<'s>> {
        if let Some(recording) = self.recording() {
            let recorded = store.binaries(storage, recording, self.binaries)?;
            return Ok(Opened { recorded: Some(recorded), named: Vec::new() });
        }
        let named = self.binaries.iter().map(|path| store.open(storage, path));
        Ok(Opened { recorded: None, named: named.collect::<Result<_>>()? })
    }

    pub fn add_to<'r>(&self, report: &mut Report<'r>, opened: &'r Opened) -> Result<()> {
        let title = files::title(self.paths);
        match &self.contents {
            Contents::Recording(recording) => {
                let binaries = opened.recorded.as_ref().expect("a recording's were opened");
                report.add_recording(&title, recording, binaries);
            }
            Contents::Samples(profile) => report.add_samples(&title, profile, &opened.named),
            Contents::Contextual(profile) => {
                let symbols = opened.named.iter().flat_map(Binary::functions_by_guid).collect();
                report.add_contextual(&title, profile, &symbols);
            }
        }
        ensure!(
            !report.last_is_empty(),
            "{} holds no counts; record a longer run",
            self.paths[0].display()
        );
        Ok(())
    }
}
