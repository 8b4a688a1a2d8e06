//! perf's files, binaries as they ship, and the profiles for GCC and BOLT.

mod binaries;
mod bolt;
mod gcc;
mod inputs;
mod kernel;
mod libraries;
mod public_data;

use std::fs::File;

use runahead_binary::{Binary, Identity, Storage};
use runahead_fixtures::{BIAS, PerfData, Walk, bias};

use crate::support::{Finished, Folder, LLVM_VERSION, Run};

/// A folder with the sources of a small program.
struct Project(Folder);

impl Project {
    fn new() -> Self {
        let folder = Folder::new();
        folder.write("shared.h", include_str!("shared.h"));
        folder.write("work.c", include_str!("work.c"));
        folder.write("main.c", include_str!("main.c"));
        Self(folder)
    }

    /// With `app`, and simulated samples of it in `app.data`.
    #[track_caller]
    fn built(compiler: &str) -> Self {
        let project = Self::new();
        project.run(&format!("{compiler} -O2 main.c work.c -o app"));
        project.simulate("app");
        project
    }

    /// A shell command, in which `runahead` is the binary under test and `@` is LLVM's version.
    fn shell(&self, line: &str) -> std::process::Command {
        let line = line.replace('@', &LLVM_VERSION.to_string());
        let mut command = self.0.command("sh");
        command.env("RUNAHEAD", env!("CARGO_BIN_EXE_runahead"));
        command.arg("-ec").arg(format!("runahead() {{ \"$RUNAHEAD\" \"$@\"; }}; {line}"));
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> Finished {
        self.shell(line).succeeds()
    }

    /// The text profile that `gen` makes.
    #[track_caller]
    fn text(&self, words: &str) -> String {
        self.run(&format!("runahead gen --format text -o - {words}")).stdout
    }

    #[track_caller]
    fn peer_text(&self, words: &str) -> String {
        self.run(&format!("llvm-profgen-@ --format text -o peer.txt {words}"));
        self.0.read("peer.txt")
    }

    /// Writes `name` with what `fill` records of the binary `file`.
    fn write_data(
        &self,
        name: &str,
        file: &str,
        has_chains: bool,
        fill: impl FnOnce(&mut PerfData<File>, &Binary),
    ) {
        let storage = Storage::default();
        let binary = Binary::open(&storage, &self.0.join(file)).unwrap();
        let mut data = PerfData::new(File::create(self.0.join(name)).unwrap(), has_chains);
        fill(&mut data, &binary);
        data.finish().unwrap();
    }

    /// Writes `FILE.data`, with one process that runs `file`.
    fn simulate(&self, file: &str) {
        self.write_data(&format!("{file}.data"), file, false, |data, binary| {
            data.load(binary, bias(binary));
            walk(binary).for_each(|sample| data.sample(&sample, bias(binary)));
            if let Identity::BuildId(id) = binary.identity() {
                data.build_id(&binary.path().to_string_lossy(), &id);
            }
        });
    }
}

/// Samples of the program's own functions.
fn walk(binary: &Binary) -> impl Iterator<Item = runahead_fixtures::Sample> {
    let is_ours = |name: &[u8]| [&b"main"[..], b"work", b"often", b"seldom"].contains(&name);
    Walk::new(binary, 16, is_ours).take(300)
}

/// The names of the top-level records of a text profile.
fn functions(text: &str) -> Vec<&str> {
    let headers = text.lines().filter(|line| !line.starts_with(' '));
    let mut names: Vec<_> = headers.filter_map(|line| line.split(':').next()).collect();
    names.sort_unstable();
    names
}
