//! Runs a recording session, and writes and describes its result.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use runahead_files::{Amount, Output};
use runahead_record::{Ended, Options, Scope, Session, close_inherited, end_like};
use runahead_recording::{Counter, Recording};

use super::Args;
use super::continuous::Continuous;
use crate::files;

/// The name under which this program runs translated code.
const WORKER: &str = "runahead-worker";

pub fn serve_if_worker() -> Option<ExitCode> {
    env::args_os().next().is_some_and(|name| name == WORKER).then(runahead_record::serve_as_worker)
}

fn worker() -> Command {
    // This stays the same program even if the file is replaced.
    let mut command = Command::new("/proc/self/exe");
    command.arg0(WORKER);
    command
}

/// Fails if nothing can be recorded here. Else gives the reason that `perf_event_open` is refused.
pub fn check_machine() -> Result<Option<String>> {
    let session =
        Session::new(Options { overhead: 0.1, short_pauses: false, verify: false, worker })?;
    runahead_record::check_own_children()?;
    Ok(session.clock_refusal().map(ToString::to_string))
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::allocator::release_memory_at_once();
    let is_attached = args.command.is_empty();
    let percent = args.overhead.unwrap_or(if is_attached { 1.0 } else { 10.0 });
    let options = Options {
        overhead: percent / 100.0,
        short_pauses: is_attached,
        verify: args.verify,
        worker,
    };
    if let Some(status) = runahead_record::shield().context("cannot fork")? {
        return Ok(end_like(status));
    }
    let open = |interval| Continuous::open(&args.output, interval, args.max_disk.as_u64());
    let continuous = args.interval.map(open).transpose()?;
    if continuous.is_none() {
        // Find out now, not after the run.
        Output::create(&args.output)
            .with_context(|| format!("cannot write {}", args.output.display()))?;
    }
    files::refuse_to_replace(&args.output, args.command.first().map(Into::into).as_ref())?;
    let mut session = Session::new(options)?;
    if let Some((program, arguments)) = args.command.split_first() {
        let mut command = Command::new(program);
        command.args(arguments);
        session.launch(command)?;
        let is_piped = args.output == Path::new("-");
        close_inherited(Some(if is_piped { "/dev/stdout".as_ref() } else { &args.output }));
    }
    args.pid.iter().try_for_each(|&process| session.attach(process))?;
    if is_attached && args.pid.is_empty() {
        session.watch(Scope::new(&args.cgroup, &args.name)?)?;
    }

    let deadline = args.duration.map(|duration| Instant::now() + duration);
    let (mut ended, saved) = match continuous {
        Some(continuous) => continuous.run(&mut session, deadline)?,
        None => (session.run(deadline)?, save(&session.take(), &session, &args.output)),
    };
    if ended == Ended::Deadline && !is_attached {
        ended = session.wait()?;
    }
    if session.is_repairing() {
        eprintln!("runahead: waiting for a thread to finish a transfer that a sample interrupted");
    }
    match ended {
        Ended::Command(status) if !status.success() => {
            saved.unwrap_or_else(|error| eprintln!("runahead: error: {error:#}"));
            drop(session);
            Ok(end_like(status))
        }
        _ => saved.map(|()| ExitCode::SUCCESS),
    }
}

fn save(recording: &Recording, session: &Session, path: &Path) -> Result<()> {
    let statistics = &recording.statistics;
    let count = |counter| statistics.get(counter).unwrap_or(0);
    let left_out = session.refusal().map(ToString::to_string);
    if recording.ranges.is_empty() {
        let seconds = count(Counter::WALL_NANOSECONDS) as f64 / 1e9;
        let cause = left_out.unwrap_or(format!(
            "the run was too short to sample, or spent its {seconds:.3} s outside its own code; \
             give it a second or more of work, or raise --overhead"
        ));
        bail!("nothing was recorded, so {} was not written: {cause}", path.display());
    }
    files::write(path, |out| std::io::Write::write_all(out, &recording.to_bytes()))?;
    left_out
        .iter()
        .for_each(|cause| eprintln!("runahead: warning: some samples were not taken: {cause}"));
    eprintln!(
        "runahead: wrote {}: {}, {} taken branches",
        path.display(),
        Amount(count(Counter::BURSTS), "burst"),
        count(Counter::TAKEN_BRANCHES)
    );
    if let Some(verified) = statistics.get(Counter::VERIFIED_INSTRUCTIONS) {
        eprintln!(
            "runahead: verified {verified} instructions: {}",
            Amount(count(Counter::DIVERGENCES), "divergence")
        );
    }
    Ok(())
}
