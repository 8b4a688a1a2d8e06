//! `merge`, `overlap` and `show` beside llvm-profdata, on synthetic sample profiles.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use runahead_timing::in_turn;

use crate::Bench;
use crate::commands::{compared, llvm_tool, output, time};
use crate::table::Table;

const MAKE_PROFILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/make-profile");

/// The size of each input, and for `Fleet` their number.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Small,
    Medium,
    Large,
    Fleet,
}

fn cached(bench: &Bench, name: &str, write: impl FnOnce(&File) -> Result<()>) -> Result<PathBuf> {
    let folder = bench.cache.join("profiles");
    let path = folder.join(name);
    if !path.exists() {
        fs::create_dir_all(&folder)?;
        let file = tempfile::NamedTempFile::new_in(&folder)?;
        write(file.as_file())?;
        file.persist(&path)?;
    }
    Ok(path)
}

fn synthetic(bench: &Bench, functions: u32, seed: u32) -> Result<PathBuf> {
    cached(bench, &format!("line-{functions}-{seed}.prof"), |mut file| {
        let args = [format!("--functions={functions}"), format!("--seed={seed}")];
        Ok(file.write_all(output(Command::new(MAKE_PROFILE).args(args))?.as_bytes())?)
    })
}

fn input(bench: &Bench, size: Size, seed: u32) -> Result<PathBuf> {
    match size {
        Size::Small => synthetic(bench, 4_700, seed),
        Size::Medium | Size::Fleet => synthetic(bench, 45_000, seed),
        // Ten programs in namespaces of their own, since one this large takes minutes to invent.
        Size::Large => cached(bench, &format!("line-large-{seed}.prof"), |mut file| {
            (0..10).try_for_each(|part| {
                let text = fs::read_to_string(synthetic(bench, 45_000, seed + part)?)?;
                Ok(file.write_all(text.replace("_ZN", &format!("_ZN2p{part}")).as_bytes())?)
            })
        }),
    }
}

/// The name of a function well down a text profile.
fn some_function(profile: &Path) -> Result<String> {
    let lines = BufReader::new(File::open(profile)?).lines().map_while(Result::ok);
    let header =
        lines.filter(|line| !line.starts_with(' ')).nth(2000).context("a short profile")?;
    Ok(header.split(':').next().unwrap_or_default().to_owned())
}

pub fn run(bench: &Bench, size: Size) -> Result<()> {
    let (title, files, rounds) = match size {
        Size::Small => ("5 MB", 2, 8),
        Size::Medium => ("50 MB", 2, 6),
        Size::Large => ("500 MB", 2, 1),
        Size::Fleet => ("50 MB, 20 of them", 20, 1),
    };
    let folder = tempfile::tempdir()?;
    let names: Vec<_> = (1..=files).map(|seed| format!("{seed}.text")).collect();
    for (seed, name) in (1..).zip(&names) {
        std::os::unix::fs::symlink(input(bench, size, seed)?, folder.path().join(name))?;
    }
    let mut jobs = vec![("Merge", format!("merge -sample {} -o out", names.join(" ")))];
    if size != Size::Fleet {
        output(bench.runahead(["merge", "1.text", "-o", "1.ext"]).current_dir(&folder))?;
        let function = some_function(&folder.path().join("1.text"))?;
        jobs.extend([
            ("Text to extensible", "merge -sample 1.text -o out".into()),
            ("Extensible to text", "merge -sample -text 1.ext -o out".into()),
            ("Overlap", "overlap -sample 1.text 2.text".into()),
            ("Show one function", format!("show -sample 1.ext -function={function}")),
        ]);
    }

    let mut table = Table::new(
        &format!("Sample profiles of {title}: stopwatch and peak memory (95% intervals)"),
        ["Job", "runahead", "llvm-profdata", "Times as fast"],
    );
    for (job, line) in jobs {
        let mut commands = vec![bench.runahead([""; 0])];
        commands.extend(bench.peers.then(|| llvm_tool("llvm-profdata")));
        for (index, command) in commands.iter_mut().enumerate() {
            let line = line.replace("-o out", &format!("-o out{index}"));
            command.args(line.split(' ')).current_dir(&folder);
        }
        let runs = time(&mut commands, bench.rounds(rounds), in_turn)?;
        table.row([job.to_owned()].into_iter().chain(compared(&runs)));
    }
    table.print();
    Ok(())
}
