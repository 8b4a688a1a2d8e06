//! `show` of a contextual profile.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use runahead_binary::{Binary, Storage};
use runahead_contextual::{Context, Functions, Guid, Profile};
use runahead_files::{Amount, Output, Printable};
use runahead_report::demangle;
use serde_json::{Value, json};

use crate::files;
use crate::input::Input;

/// Deeper contexts give their depth as a number, or the output would grow with its square.
const MAX_INDENTED_DEPTH: usize = 40;
const INDENT: &[u8] = &[b' '; 2 * MAX_INDENTED_DEPTH + 2];

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "contextual")]
pub struct Flags {
    /// Take names from this program or library; the instrumented build has them all
    #[arg(long, value_name = "FILE")]
    binary: Vec<PathBuf>,
    /// Leave out contexts with more callers than this
    #[arg(long, value_name = "N")]
    max_depth: Option<u32>,
}

struct Name {
    symbol: String,
    demangled: String,
}

struct Printer<'a> {
    profile: &'a Profile,
    names: HashMap<Guid, Name>,
    max_depth: u32,
}

pub fn run(input: &Input, flags: &Flags, json: bool, output: &Path) -> Result<()> {
    files::refuse_to_replace(output, &flags.binary)?;
    let (profile, mut names) = (input.contextual()?, HashMap::new());
    for path in &flags.binary {
        let storage = Storage::default();
        let binary = Binary::open(&storage, path).with_context(|| path.display().to_string())?;
        let symbols = binary.functions_by_guid();
        let mut is_related = profile.is_empty();
        for (guid, _) in profile.counters() {
            let Some(symbol) = symbols.get(&guid) else { continue };
            is_related = true;
            names.entry(guid).or_insert_with(|| Name {
                symbol: String::from_utf8_lossy(symbol).into_owned(),
                demangled: demangle(symbol),
            });
        }
        ensure!(
            is_related,
            "{} has none of the functions in {}; name the instrumented build, with its symbols",
            path.display(),
            input.path.display()
        );
    }
    let printer = Printer { profile: &profile, names, max_depth: flags.max_depth.unwrap_or(!0) };
    files::write(output, |out| if json { printer.json(out) } else { printer.text(out) })
}

impl Printer<'_> {
    fn text(&self, out: &mut Output) -> io::Result<()> {
        let Profile { version, roots, flat } = self.profile;
        let contexts: usize = roots.values().map(|root| root.tree.contexts().len()).sum();
        writeln!(out, "Contextual profile, version {}", version.number())?;
        writeln!(
            out,
            "Roots: {}, contexts: {contexts}, flat functions: {}",
            roots.len(),
            flat.len()
        )?;
        for root in roots.values() {
            writeln!(out, "\nRoot, entered {}", Amount(root.total_entries, "time"))?;
            for Context { guid, depth, site, counters } in root.tree.contexts() {
                if depth > self.max_depth {
                    continue;
                }
                out.write_all(&INDENT[..INDENT.len().min(2 * depth as usize + 2)])?;
                match depth as usize {
                    0 => {}
                    1..=MAX_INDENTED_DEPTH => write!(out, "@{site} ")?,
                    _ => write!(out, "(depth {depth}) @{site} ")?,
                }
                self.line(out, guid, counters)?;
            }
            self.list(out, "Under this root, without a call site", &root.unhandled)?;
        }
        self.list(out, "\nOutside all roots", flat)
    }

    fn list(&self, out: &mut Output, title: &str, functions: &Functions) -> io::Result<()> {
        let mut functions: Vec<_> = functions.iter().collect();
        functions.sort_by_key(|(_, counters)| std::cmp::Reverse(counters[0]));
        if !functions.is_empty() {
            writeln!(out, "{title}")?;
        }
        functions.into_iter().try_for_each(|(&guid, counters)| {
            write!(out, "  ").and_then(|()| self.line(out, guid, counters))
        })
    }

    fn line(&self, out: &mut Output, guid: Guid, counters: &[u64]) -> io::Result<()> {
        match self.names.get(&guid) {
            Some(name) => writeln!(out, "{} {counters:?}", Printable(&name.demangled)),
            None => writeln!(out, "{guid} {counters:?}"),
        }
    }

    /// Contexts are a list with depths, since JSON readers limit nesting. It is written piece by
    /// piece, since there may be millions.
    fn json(&self, out: &mut Output) -> io::Result<()> {
        let Profile { version, roots, flat } = self.profile;
        write!(out, "{{\"version\":{},\"roots\":[", version.number())?;
        for (index, root) in roots.values().enumerate() {
            let comma = if index > 0 { "," } else { "" };
            write!(out, "{comma}\n{{\"total_entries\":{},\"contexts\":[", root.total_entries)?;
            for context in root.tree.contexts().filter(|context| context.depth <= self.max_depth) {
                let mut object = self.object(context.guid, context.counters);
                (object["depth"], object["site"]) = (context.depth.into(), context.site.into());
                out.write_all(if context.depth > 0 { b",\n" } else { b"\n" })?;
                serde_json::to_writer(&mut *out, &object)?;
            }
            write!(out, "],\n\"unhandled\":{}}}", self.objects(&root.unhandled))?;
        }
        writeln!(out, "],\n\"flat\":{}}}", self.objects(flat))
    }

    fn objects(&self, functions: &Functions) -> Value {
        functions.iter().map(|(&guid, counters)| self.object(guid, counters)).collect()
    }

    /// JavaScript would round a GUID that is a number.
    fn object(&self, guid: Guid, counters: &[u64]) -> Value {
        let symbol = self.names.get(&guid).map(|name| &name.symbol);
        json!({ "guid": guid.to_string(), "name": symbol, "counters": counters })
    }
}
