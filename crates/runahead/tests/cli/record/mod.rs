//! `record`, and above all that it never changes what a program does.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod attaching;
mod bad_input;
mod cases;
mod content;
mod killing;
mod real_programs;
mod standing_in;

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{Folder, Run, tool};

const RUNAHEAD: &str = env!("CARGO_BIN_EXE_runahead");
const RECORDING: &str = "runahead.rec";

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/record")
}

fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

/// A folder, and the rights with which programs run in it.
struct Stage {
    folder: Folder,
    /// The options of `programs/confine.c`.
    limits: Vec<&'static str>,
}

impl Stage {
    fn new(limits: &[&'static str]) -> Self {
        let stage = Self { folder: Folder::new(), limits: limits.into() };
        fs::set_permissions(stage.folder.path(), Permissions::from_mode(0o777)).unwrap();
        stage.build("programs/confine.c", &[]);
        stage
    }

    /// Builds a C file of this module under the name of its stem.
    fn build(&self, source: &str, flags: &[&str]) -> &Self {
        let source = sources().join(source);
        let mut gcc = self.folder.command(tool("gcc"));
        gcc.args(["-O2", "-pthread", "-I"]).arg(sources().join("programs")).arg(&source);
        gcc.args(flags).arg("-o").arg(source.file_stem().unwrap()).succeeds();
        self
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = self.folder.command(self.folder.join("confine"));
        command.args(&self.limits).args(words).env("MILLISECONDS", "50");
        command
    }

    /// `runahead record` with these words.
    fn record(&self, words: &[&str]) -> Command {
        self.command(&[&[RUNAHEAD, "record"], words].concat())
    }

    /// What `show --json` says of the recording, if there is one.
    fn summary(&self) -> serde_json::Value {
        let shown = self.folder.runahead(["show", "--json", RECORDING]).finishes();
        serde_json::from_str(&shown.stdout).unwrap_or_default()
    }

    fn count(&self, name: &str) -> u64 {
        self.summary()[name].as_u64().unwrap_or(0)
    }

    /// The time that the recording gives to a function itself.
    fn time_in(&self, function: &str) -> f64 {
        let folded = self.folder.runahead(["export", RECORDING, "--format", "folded"]).finishes();
        let stacks = folded.stdout.lines().filter_map(|line| line.rsplit_once(' '));
        let own = stacks.filter(|(stack, _)| stack.rsplit(';').next() == Some(function));
        own.map(|(_, time)| time.parse::<f64>().unwrap()).sum()
    }

    /// Repeats `attempt` with more and more milliseconds, until it has what it needs. A busy
    /// machine yields few samples.
    #[track_caller]
    fn until_sampled(&self, mut attempt: impl FnMut(&str) -> bool) {
        let is_sampled = [300, 1000, 3000, 10_000, 30_000].iter().any(|milliseconds| {
            let _ = fs::remove_file(self.folder.join(RECORDING));
            attempt(&milliseconds.to_string())
        });
        assert!(is_sampled, "{:?} was not sampled enough: {:#}", self.limits, self.summary());
    }
}

/// Runs `test` with perf_event and without, and if we are root, as root and as nobody.
fn in_every_way(test: impl Fn(&Stage) + Sync) {
    let ways: [&[&str]; 4] = [&[], &["--no-perf"], &["--nobody"], &["--nobody", "--no-perf"]];
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    std::thread::scope(|scope| {
        for limits in &ways[..if is_root() { 4 } else { 2 }] {
            let thread = std::thread::Builder::new().name(format!("{name} {limits:?}"));
            thread.spawn_scoped(scope, || test(&Stage::new(limits))).unwrap();
        }
    });
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain");
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn kill(signal: &str, process: impl ToString) {
    let script = format!("kill -s {signal} -- {}", process.to_string());
    Command::new("/bin/sh").args(["-c", &script]).finishes();
}

/// A field of `/proc/PID/status`.
fn status_field(process: u32, name: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let field = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t"));
    field.unwrap_or_default().to_owned()
}

/// A running `programs/server.c`. It ends when this is dropped.
struct Server {
    /// It, or the recorder that started it.
    child: Child,
    input: std::process::ChildStdin,
    output: BufReader<ChildStdout>,
    id: u32,
}

impl Server {
    fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let (mut output, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut line).unwrap();
        let (input, id) = (child.stdin.take().unwrap(), line.trim().parse().unwrap());
        Self { child, input, output, id }
    }

    fn is_traced(&self) -> bool {
        status_field(self.id, "TracerPid") != "0"
    }

    /// Ends it, and checks that nothing went wrong. Gives the status of our child.
    #[track_caller]
    fn finish(mut self) -> std::process::ExitStatus {
        drop(self.input);
        let mut rest = String::new();
        self.output.read_to_string(&mut rest).unwrap();
        assert_eq!(rest, "all was whole\n");
        self.child.wait().unwrap()
    }
}
