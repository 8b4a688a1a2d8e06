//! Whether `--overhead` is the slowdown on a stopwatch, whatever the number of threads.

use std::fs;
use std::process::Command;

use anyhow::Result;
use runahead_timing::{in_turn, speedup};

use crate::Bench;
use crate::commands::{CONFIDENCE, output, time};
use crate::table::Table;

pub fn run(bench: &Bench) -> Result<()> {
    let mut table = Table::new(
        "The stopwatch ratio of `record` on busy threads (95% intervals)",
        ["Threads", "--overhead 10", "--overhead 30"],
    );
    let folder = tempfile::tempdir()?;
    let [source, program, recording] =
        ["threads.c", "threads", "rec"].map(|name| folder.path().join(name));
    fs::write(&source, include_str!("threads.c"))?;
    output(Command::new("cc").args(["-O2", "-pthread", "-o"]).args([&program, &source]))?;
    for threads in ["1", "2", "64"] {
        let mut plain = Command::new(&program);
        plain.arg(threads);
        let [ten, thirty] =
            ["10", "30"].map(|percent| bench.record(&recording, &["--overhead", percent], &plain));
        let runs = time(&mut [plain, ten, thirty], bench.rounds(12), in_turn)?;
        let ratio = |recorded: usize| {
            speedup(&runs[recorded].wall(), &runs[0].wall(), CONFIDENCE).to_string()
        };
        table.row([threads.to_owned(), ratio(1), ratio(2)]);
    }
    table.print();
    Ok(())
}
