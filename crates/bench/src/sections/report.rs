//! `report` and `export` on a program with 50,000 functions, and on the corpus.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use runahead_timing::{in_turn, median, speedup};

use crate::Bench;
use crate::commands::{CONFIDENCE, output, time};
use crate::corpus::Input;
use crate::table::Table;

const FUNCTIONS: usize = 50_000;
const CALLEES: usize = 6;

/// Functions with a loop, a branch and callees, in assembly because C takes minutes to compile.
fn large_program(bench: &Bench) -> Result<PathBuf> {
    let program = bench.cache.join("many-functions");
    if program.exists() {
        return Ok(program);
    }
    let name =
        |index: usize| format!("_ZN7project9module{:03}14function{index:06}Ev", index % 1000);
    let mut text = format!(
        ".section .note.GNU-stack\n.text\n.globl main\nmain: push %rbx\nmov $1500, %ebx\n\
         1: call {}\ndec %ebx\njnz 1b\nxor %eax, %eax\npop %rbx\nret\n",
        name(0)
    );
    for index in 0..FUNCTIONS {
        let (own, turns) = (name(index), 2 + index % 7);
        writeln!(text, ".type {own}, @function\n{own}: .cfi_startproc\nmov ${turns}, %ecx")?;
        writeln!(text, "1: imul $33, %eax\nadd %ecx, %eax\nrol $5, %eax\ndec %ecx\njnz 1b")?;
        writeln!(text, "test $3, %bl\njz 2f\nxor ${index}, %eax\nnot %eax\n2: inc %eax")?;
        for callee in (index * CALLEES + 1..FUNCTIONS).take(CALLEES) {
            writeln!(text, "call {}", name(callee))?;
        }
        writeln!(text, "ret\n.cfi_endproc\n.size {own}, .-{own}")?;
    }
    let source = program.with_extension("s");
    fs::create_dir_all(&bench.cache)?;
    fs::write(&source, text)?;
    output(Command::new("gcc").arg("-g").arg(source).arg("-o").arg(&program))?;
    Ok(program)
}

/// Seconds from the start of navigation until the page's script has built and laid out the page.
fn opening_time(page: &Path) -> Result<f64> {
    let probe = "<script type=module>document.body.offsetHeight; \
                 document.title = `opened in ${performance.now()} ms`</script>";
    let probed = page.with_extension("timed.html");
    fs::write(&probed, fs::read_to_string(page)? + probe)?;
    let mut browser = Command::new("chromium-headless-shell");
    browser.args(["--disable-gpu", "--window-size=1440,900", "--dump-dom"]).arg(&probed);
    // Chromium refuses to start its sandbox as root.
    browser.args((output(Command::new("id").arg("-u"))?.trim() == "0").then_some("--no-sandbox"));
    let document = output(&mut browser)?;
    let (_, rest) = document.split_once("<title>opened in ").context("the page did not open")?;
    Ok(rest.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e3)
}

pub fn run(bench: &Bench) -> Result<()> {
    let mut targets = vec![("many-functions".to_owned(), Command::new(large_program(bench)?))];
    for program in &bench.programs {
        targets.push((program.name.clone(), program.command(program.profiling()?, Input::Train)));
    }
    let columns =
        ["Program", "Functions", "Table", "Page", "pprof", "Firefox", "Page size", "Opens in"];
    let peer = bench.peers.then_some("Table, times as fast as `pprof -top`");
    let mut table = Table::new("Reports: seconds on a stopwatch", columns.into_iter().chain(peer));
    let folder = tempfile::tempdir()?;
    let file = |name: &str| folder.path().join(name);
    for (name, target) in targets {
        output(&mut bench.record(&file("rec"), &["--overhead=100"], &target))?;
        let runahead = |line: &str| {
            let mut command = bench.runahead(line.split(' '));
            command.current_dir(&folder);
            command
        };
        let lines = [
            "report rec",
            "report rec -o page.html",
            "export rec --format=pprof -o pb.gz",
            "export rec --format=firefox -o json",
        ];
        output(&mut runahead(lines[2]))?;
        let mut commands = Vec::from(lines.map(runahead));
        if bench.peers {
            let mut pprof = Command::new("go");
            pprof.args(["tool", "pprof", "-top", "-nodecount=30", "-sample_index=instructions"]);
            pprof.arg(file("pb.gz"));
            commands.push(pprof);
        }
        let rounds = bench.rounds(6);
        let runs = time(&mut commands, rounds, in_turn)?;
        let opened = (0..rounds).map(|_| opening_time(&file("page.html")));
        let opened = median(&opened.collect::<Result<Vec<_>>>()?);
        let all = output(&mut runahead("report rec --top=0"))?;
        let functions = all.lines().skip_while(|line| !line.contains("Function")).skip(1);

        let mut row = vec![name, functions.take_while(|line| !line.is_empty()).count().to_string()];
        row.extend(runs[..lines.len()].iter().map(|runs| format!("{:.3}", median(&runs.wall()))));
        row.push(format!("{:.1} MB", fs::metadata(file("page.html"))?.len() as f64 / 1e6));
        row.push(format!("{opened:.2}"));
        let ratio = runs.get(lines.len()).map(|p| speedup(&p.wall(), &runs[0].wall(), CONFIDENCE));
        table.row(row.into_iter().chain(ratio.map(|ratio| format!("{ratio:.1}"))));
    }
    table.print();
    Ok(())
}
