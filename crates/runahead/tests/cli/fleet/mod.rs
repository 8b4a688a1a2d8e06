//! Continuous recording, and merging what a fleet has recorded.

mod continuous;
mod kills;
mod merge;
mod releases;
mod spark;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use runahead_recording::Recording;

use crate::support::{Folder, PROFILING_FLAGS, Run, tool};

/// Builds `service.c` as `name`, with its hot function named `work`.
fn service(folder: &Folder, name: &str, work: &str) -> PathBuf {
    let flags = ["-pthread", "-Wl,--build-id", &format!("-DWORK={work}")];
    folder.clang(name, include_str!("service.c"), &[PROFILING_FLAGS, &flags].concat())
}

/// A process that ends with the test.
struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    fn id(&self) -> String {
        self.0.id().to_string()
    }

    fn terminate(mut self) -> ExitStatus {
        Command::new(tool("sh")).args(["-c", &format!("kill {}", self.id())]).succeeds();
        self.0.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Waits, for as long as the most loaded machine could need.
#[track_caller]
fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The `.rec` files of a folder, in order of name.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| path.extension() == Some("rec".as_ref())).collect();
    paths.sort();
    paths
}

#[track_caller]
fn open(path: &Path) -> Recording {
    let recording = Recording::from_bytes(&fs::read(path).unwrap());
    recording.unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Records 0.1 s of work of `program` into `output`.
fn record(folder: &Folder, program: &Path, output: &str) {
    fs::create_dir_all(folder.join(output).parent().unwrap()).unwrap();
    folder.runahead(["record", "--overhead=300", "-o", output]).arg(program).arg("100").succeeds();
}

/// Two releases of `app`, in `1/` and `2/`, with `copies` files for each of three runs of each
/// under `fleet/`.
fn two_releases(folder: &Folder, copies: usize) {
    for (release, work) in [(1, "old_work"), (2, "new_work")] {
        let program = service(folder, &format!("{release}/app"), work);
        for run in 0..3 {
            let name = |copy| format!("fleet/host-{run}/{release}-{copy}.rec");
            record(folder, &program, &name(0));
            for copy in 1..copies {
                fs::copy(folder.join(name(0)), folder.join(name(copy))).unwrap();
            }
        }
    }
}

/// The names and contents of the recordings in a folder.
fn contents(folder: &Path) -> Vec<(std::ffi::OsString, Vec<u8>)> {
    let read = |path: PathBuf| (path.file_name().unwrap().to_owned(), fs::read(path).unwrap());
    files_in(folder).into_iter().map(read).collect()
}
