//! How closely recorded counts match callgrind's exact count of every instruction.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use runahead_timing::median;

use crate::Bench;
use crate::commands::output;
use crate::corpus::{Input, Program};
use crate::table::Table;

const SETTINGS: [&[&str]; 2] = [&[], &["--overhead", "2"]];

/// An instruction of the program that ran.
#[derive(Clone, Copy)]
struct Instruction {
    function: usize,
    exact: f64,
    recorded: f64,
}

/// By link-time address.
type Counts = BTreeMap<u64, Instruction>;

pub fn run(bench: &Bench) -> Result<()> {
    let mut table = Table::new(
        "Overlap with callgrind's instruction counts on `train` (1 is identical; medians)",
        ["Program", "Whole program", "Within functions", "Whole, at 2%", "Within, at 2%"],
    );
    let folder = tempfile::tempdir()?;
    let recording = folder.path().join("train.rec");
    for program in &bench.programs {
        let binary = program.profiling()?;
        let exact = exact_counts(program, &binary)?;
        let mut row = vec![program.name.clone()];
        for options in SETTINGS {
            let (mut whole, mut within) = (Vec::new(), Vec::new());
            for _ in 0..bench.rounds(3) {
                let target = program.command(&binary, Input::Train);
                output(&mut bench.record(&recording, options, &target))?;
                let mut export = bench.runahead(["export", "--format=ranges", "-o", "-"]);
                let ranges = output(export.arg(&recording).arg("--binary").arg(&binary))?;
                let counts = with_ranges(exact.clone(), &ranges).context("unreadable ranges")?;
                whole.push(overlap(counts.values()));
                within.push(overlap_within_functions(&counts));
            }
            row.extend([whole, within].map(|values| format!("{:.3}", median(&values))));
        }
        table.row(row);
    }
    table.print();
    Ok(())
}

fn exact_counts(program: &Program, binary: &Path) -> Result<Counts> {
    let path = program.cached("callgrind", (binary, fs::read(binary)?), |path| {
        // Valgrind 3.19 gives up on clang's DWARF 5.
        let stripped = path.with_file_name("stripped");
        output(Command::new("objcopy").arg("--strip-debug").args([binary, &stripped]))?;
        let mut valgrind = Command::new("valgrind");
        valgrind
            .args(["--tool=callgrind", "--dump-instr=yes", "--dump-line=no", "--skip-plt=no"])
            .args(["--compress-pos=no", "--compress-strings=no", "--separate-recs=1"])
            .args(["--demangle=no", &format!("--callgrind-out-file={}", path.display())]);
        output(valgrind.arg(&stripped).args(program.arguments(Input::Train))).map(drop)
    })?;
    let counts = parse_callgrind(&fs::read_to_string(&path)?, "/stripped");
    ensure!(!counts.is_empty(), "{} has no counts for the program", path.display());
    Ok(counts)
}

/// The instructions of the object whose path ends with `object`.
fn parse_callgrind(text: &str, object: &str) -> Counts {
    let (mut counts, mut functions) = (Counts::new(), HashMap::new());
    let (mut in_object, mut function) = (false, 0);
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        match line.split_once('=') {
            Some(("ob", path)) => in_object = path.ends_with(object),
            Some(("fn", name)) => {
                let next = functions.len();
                function = *functions.entry(name).or_insert(next);
            }
            // The next line holds the cost of the callee.
            Some(("calls", _)) => drop(lines.next()),
            _ => {
                if let Some((address, count)) = cost_line(line).filter(|_| in_object) {
                    let unseen = Instruction { function, exact: 0.0, recorded: 0.0 };
                    counts.entry(address).or_insert(unseen).exact += count;
                }
            }
        }
    }
    counts
}

fn cost_line(line: &str) -> Option<(u64, f64)> {
    let (address, count) = line.strip_prefix("0x")?.split_once(' ')?;
    Some((u64::from_str_radix(address, 16).ok()?, count.parse().ok()?))
}

/// Adds the output of `export --format ranges`.
fn with_ranges(mut counts: Counts, text: &str) -> Option<Counts> {
    let mut lines = text.lines().map(str::trim);
    let ranges = lines.next()?.parse().ok()?;
    for line in lines.take(ranges) {
        let (range, count) = line.split_once(':')?;
        let (first, last) = range.split_once('-')?;
        let address = |text| u64::from_str_radix(text, 16).ok();
        let count: f64 = count.parse().ok()?;
        for (_, instruction) in counts.range_mut(address(first)?..=address(last)?) {
            instruction.recorded += count;
        }
    }
    Some(counts)
}

/// The area that the two distributions share, once each is scaled to a sum of 1.
fn overlap<'a>(instructions: impl Iterator<Item = &'a Instruction> + Clone) -> f64 {
    let exact: f64 = instructions.clone().map(|i| i.exact).sum();
    let recorded: f64 = instructions.clone().map(|i| i.recorded).sum();
    if recorded == 0.0 {
        return 0.0;
    }
    instructions.map(|i| (i.exact / exact).min(i.recorded / recorded)).sum()
}

/// The mean of each function's own overlap, weighted by the instructions that it really ran.
fn overlap_within_functions(counts: &Counts) -> f64 {
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    for instruction in counts.values() {
        functions.entry(instruction.function).or_default().push(*instruction);
    }
    let weight = |function: &[Instruction]| function.iter().map(|i| i.exact).sum::<f64>();
    let total: f64 = functions.values().map(|function| weight(function)).sum();
    functions.values().map(|function| overlap(function.iter()) * weight(function) / total).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_recorded_too_often_shows_only_in_the_whole_program() {
        let callgrind = "ob=/libc\nfn=other\n0x10 99\nob=/app\nfn=a\n0x10 10\n0x12 10\n\
                         cfn=b\ncalls=10 0x20\n0x12 500\nfn=b\n0x20 15\n0x21 5\n";
        let ranges = "3\n10-12:3\n20-21:3\n20-20:6\n0\n";
        let counts = with_ranges(parse_callgrind(callgrind, "/app"), ranges).unwrap();
        assert!((overlap(counts.values()) - 5.0 / 6.0).abs() < 1e-9);
        assert!((overlap_within_functions(&counts) - 1.0).abs() < 1e-9);
    }
}
