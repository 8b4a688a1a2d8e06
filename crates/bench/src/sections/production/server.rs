//! Redis, built from source and run on a socket of its own, and the recorder beside it.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::client::Client;
use crate::Bench;
use crate::commands::output;

const BUILD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../workloads/redis/build");
const FLAGS: &str = "-O2 -g -fdebug-info-for-profiling -funique-internal-linkage-names";

/// The seed of the requests that profiles are made from.
pub const TRAIN: u64 = 1;
/// The seed of those that a profile's gain is measured on.
pub const REF: u64 = 2;

/// The file `name` in the cache, built with `flags` unless it is there.
pub fn build(bench: &Bench, name: &str, flags: &str) -> Result<PathBuf> {
    let folder = bench.cache.join("redis");
    let binary = folder.join(name);
    if !binary.exists() {
        eprintln!("redis: making {name}");
        let flags = format!("{FLAGS} {flags}");
        output(Command::new(BUILD).args([&binary, &folder]).env("CFLAGS", flags))?;
    }
    Ok(binary)
}

/// The ordinary build, with the debug info that a profile needs.
pub fn baseline(bench: &Bench) -> Result<PathBuf> {
    build(bench, "redis-server", "")
}

/// A process that ends with the benchmark.
pub struct Process(pub Child);

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        let child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        child.map(Self).with_context(|| format!("cannot run {command:?}"))
    }

    /// Asks it to end, and expects success.
    pub fn terminate(mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.0), Signal::TERM)?;
        let status = self.0.wait()?;
        ensure!(status.success(), "process {} ended with {status}", self.0.id());
        Ok(())
    }

    pub fn is_stopped(&self) -> Result<bool> {
        Ok(status(self.0.id(), "State")?.eq_ignore_ascii_case("t"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The fork that does a recorder's work. The process that was started only stands in front of it.
pub fn tracer_of(recorder: u32) -> Result<u32> {
    for _ in 0..1000 {
        let children = fs::read_to_string(format!("/proc/{recorder}/task/{recorder}/children"))?;
        if let Some(first) = children.split_whitespace().next() {
            return Ok(first.parse()?);
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    anyhow::bail!("recorder {recorder} has not forked")
}

/// The first word of a field of a process's `status`.
pub fn status(process: u32, field: &str) -> Result<String> {
    let text = fs::read_to_string(format!("/proc/{process}/status"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    value.map(String::from).with_context(|| format!("process {process} has no {field}"))
}

pub struct Server {
    pub process: Process,
    pub client: Client,
    pub folder: TempDir,
}

impl Server {
    pub fn start(binary: &Path, seed: u64) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let socket = folder.path().join("socket");
        let mut command = Command::new(binary);
        command.args(["--port", "0", "--save", "", "--unixsocket"]).arg(&socket);
        let mut process = Process::start(command.current_dir(&folder))?;
        while std::os::unix::net::UnixStream::connect(&socket).is_err() {
            ensure!(process.0.try_wait()?.is_none(), "{command:?} has ended");
            thread::sleep(Duration::from_millis(10));
        }
        Ok(Self { client: Client::connect(&socket, seed)?, process, folder })
    }

    /// A command that records it into `output`, at the default overhead for attaching.
    pub fn recorder(&self, bench: &Bench, output: &Path) -> Command {
        let mut command = bench.runahead(["record", "-p", &self.process.0.id().to_string(), "-o"]);
        command.arg(output);
        command
    }
}
