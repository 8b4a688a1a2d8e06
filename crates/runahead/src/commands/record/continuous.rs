//! `record --interval`: a file for each interval, for as long as the processes run.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use runahead_files::Amount;
use runahead_record::{Added, Ended, Session, Spool};
use runahead_recording::Counter;

pub struct Continuous {
    folder: PathBuf,
    spool: Spool,
    interval: Duration,
    has_written: bool,
    /// What was last warned of. It is not said again while it lasts.
    warnings: Vec<String>,
}

impl Continuous {
    pub fn open(folder: &Path, interval: Duration, max_disk: u64) -> Result<Self> {
        if folder == "-" || folder.is_file() {
            bail!("with --interval, -o names a folder, and {} is none", folder.display());
        }
        let spool = Spool::open(folder, max_disk)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        let folder = folder.to_owned();
        Ok(Self { folder, spool, interval, has_written: false, warnings: Vec::new() })
    }

    /// Gives why recording ended, and whether all that it found was saved.
    pub fn run(
        mut self,
        session: &mut Session,
        deadline: Option<Instant>,
    ) -> Result<(Ended, Result<()>)> {
        loop {
            let next_flush = Instant::now() + self.interval;
            let until = deadline.map_or(next_flush, |deadline| deadline.min(next_flush));
            let ended = session.run(Some(until));
            let flushed = self.flush(session);
            let ended = ended?;
            if ended != Ended::Deadline || Some(until) == deadline {
                return Ok((ended, flushed.and_then(|_| self.refuse_nothing(session))));
            }
            let trouble = match flushed {
                Ok(true) => None,
                Ok(false) => Some("no process was found running its own code".into()),
                Err(error) => Some(format!("{error:#}; the counts are kept for the next file")),
            };
            let refusal =
                session.refusal().map(|why| format!("some samples were not taken: {why}"));
            self.warn(trouble.into_iter().chain(refusal).collect());
        }
    }

    /// Gives whether there was anything to write. What is not written stays in the session.
    fn flush(&mut self, session: &mut Session) -> Result<bool> {
        let recording = session.take();
        if recording.ranges.is_empty() {
            session.put_back(recording);
            return Ok(false);
        }
        let bursts = recording.statistics.get(Counter::BURSTS).unwrap_or(0);
        let Added { path, removed } = (self.spool.add(&recording.to_bytes()))
            .inspect_err(|_| session.put_back(recording))
            .with_context(|| format!("cannot write a recording to {}", self.folder.display()))?;
        self.has_written = true;
        let room = match removed {
            0 => String::new(),
            _ => format!("; removed the oldest {removed} to keep within --max-disk"),
        };
        log(format_args!("wrote {}: {}{room}", path.display(), Amount(bursts, "burst")));
        Ok(true)
    }

    fn warn(&mut self, warnings: Vec<String>) {
        let new = warnings.iter().filter(|warning| !self.warnings.contains(warning));
        new.for_each(|warning| log(format_args!("warning: {warning}")));
        self.warnings = warnings;
    }

    fn refuse_nothing(&self, session: &Session) -> Result<()> {
        let idle = "no process was found running its own code; check which were chosen, and if they mostly sleep, \
                    record for longer or raise --overhead";
        match session.refusal() {
            _ if self.has_written => Ok(()),
            Some(refusal) => bail!("nothing was recorded: {refusal}"),
            None => bail!("nothing was recorded: {idle}"),
        }
    }
}

/// Unlike `eprintln!`, this survives a log that lies on the full disk too.
fn log(message: impl Display) {
    let _ = io::stderr().write_all(format!("runahead: {message}\n").as_bytes());
}
