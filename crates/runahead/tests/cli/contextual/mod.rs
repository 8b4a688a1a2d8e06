//! Contextual profiles: the runtime in real programs, and the commands on its files.

mod beside_llvm;
mod commands;
mod control;
mod hazards;
mod linking;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, LLVM_VERSION, Run, tool};

/// A release with the older interface.
const OLD_LLVM: u32 = 19;
const PROFILE: &str = "out.ctxprof";

fn source(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/contextual/programs").join(file)
}

/// A folder with the runtime for one release, in which programs are built as `app`.
struct Lab {
    folder: Folder,
    llvm: u32,
}

impl Lab {
    fn new(llvm: u32) -> Self {
        let lab = Self { folder: Folder::new(), llvm };
        lab.runahead(&format!("ctx runtime --llvm {llvm} -o runtime.a")).succeeds();
        lab
    }

    fn with(file: &str, roots: &[&str]) -> Self {
        let lab = Self::new(LLVM_VERSION);
        lab.build(file, roots);
        lab
    }

    fn runahead(&self, line: &str) -> Command {
        self.folder.runahead(line.split(' '))
    }

    fn clang(&self, file: &str, roots: &[&str]) -> Command {
        let driver = if file.ends_with(".cpp") { "clang++" } else { "clang" };
        let mut command = self.folder.command(tool(&format!("{driver}-{}", self.llvm)));
        command.args(["-O2", "-pthread"]).arg(source(file));
        for root in roots {
            command.arg("-mllvm").arg(format!("-profile-context-root={root}"));
        }
        command
    }

    fn build(&self, file: &str, roots: &[&str]) {
        self.clang(file, roots).args(["runtime.a", "-o", "app"]).succeeds();
    }

    fn app(&self, arguments: &str) -> Command {
        let mut command = self.folder.command(self.folder.join("app"));
        command.args(arguments.split_whitespace()).env("RUNAHEAD_CTX_FILE", PROFILE);
        command
    }

    /// The entries of each named function, by where it ran: `root/callee/…`, `root/?/unhandled` or
    /// `/flat`. Calls from several sites of one caller are added up.
    fn entries_in(&self, show_arguments: &str) -> BTreeMap<String, u64> {
        let shown = self.runahead(&format!("show --json {show_arguments}")).succeeds().json();
        let mut entries = BTreeMap::new();
        let mut add = |path: &[&str], function: &Value| {
            let name = function["name"].as_str().unwrap_or("unnamed");
            let count = function["counters"][0].as_u64().unwrap();
            *entries.entry([path, &[name]].concat().join("/")).or_default() += count;
        };
        for root in shown["roots"].as_array().unwrap() {
            let mut path = Vec::new();
            for context in root["contexts"].as_array().unwrap() {
                path.truncate(context["depth"].as_u64().unwrap() as usize);
                add(&path, context);
                path.push(context["name"].as_str().unwrap_or("unnamed"));
            }
            root["unhandled"].as_array().unwrap().iter().for_each(|f| add(&[path[0], "?"], f));
        }
        shown["flat"].as_array().unwrap().iter().for_each(|function| add(&[""], function));
        entries
    }

    fn entries(&self) -> BTreeMap<String, u64> {
        self.entries_in(&format!("{PROFILE} --binary app"))
    }

    /// The entries of one function, wherever it ran.
    fn total(&self, function: &str) -> u64 {
        self.runahead(&format!("ctx flatten {PROFILE} -o flat.ctxprof")).succeeds();
        self.entries_in("flat.ctxprof --binary app")[&format!("/{function}")]
    }
}

fn expected<const N: usize>(entries: [(&str, u64); N]) -> BTreeMap<String, u64> {
    entries.map(|(path, count)| (path.to_owned(), count)).into()
}
