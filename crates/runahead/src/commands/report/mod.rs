//! `runahead report`: tables in the terminal, or one web page.

mod lookup;
mod subject;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use runahead_binary::Storage;
use runahead_report::{FunctionId, Measure, Order, Report, Sources, Terminal, write_html};

use crate::files;
use subject::Subject;

#[derive(clap::Args)]
pub struct Args {
    /// Recordings or folders of them, which add up; or one sample profile or contextual profile
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Write a web page that needs no other file and no network
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    /// Show one function: its callers, callees and annotated source
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Annotate its instructions in place of its source
    #[arg(long, requires = "function", conflicts_with = "output")]
    disassembly: bool,
    /// Count only the calling context with this number in its list
    #[arg(long, value_name = "N", requires = "function", conflicts_with = "output")]
    context: Option<usize>,
    /// What to sort by [default: time if there is any]
    #[arg(long, value_name = "COLUMN", conflicts_with = "output")]
    sort: Option<Sort>,
    /// The most rows in a table; 0 is all
    #[arg(long, value_name = "N", default_value_t = 30, conflicts_with = "output")]
    top: usize,
    /// A program or library that has moved, or the one that a profile is for; may be repeated
    #[arg(long, value_name = "FILE")]
    binary: Vec<PathBuf>,
    #[command(flatten)]
    store: crate::store::Flags,
    /// Look under TO for sources that were built under FROM; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = parse_source_map)]
    source_map: Vec<(PathBuf, PathBuf)>,
    /// Show the change from this file, which is of the same kind
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// As --binary, for the baseline
    #[arg(long, value_name = "FILE", requires = "baseline")]
    baseline_binary: Vec<PathBuf>,
    /// Compare shares of time rather than amounts, for runs that did unequal work
    #[arg(long, requires = "baseline")]
    normalize: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    /// CPU time in the function itself
    Time,
    /// The same with its callees
    TotalTime,
    /// Instructions that the function itself executed, or a profile's counts
    Instructions,
    /// The same with its callees
    TotalInstructions,
}

fn parse_source_map(text: &str) -> Result<(PathBuf, PathBuf), String> {
    let (from, to) = text.split_once('=').ok_or("give two folders, as in /build/app=.")?;
    match Path::new(to).is_dir() {
        true => Ok((from.into(), to.into())),
        false => Err(format!("{to} is not a folder")),
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut subjects = vec![Subject::read(&args.inputs, &args.binary)?];
    if let Some(path) = &args.baseline {
        subjects.push(Subject::read(std::slice::from_ref(path), &args.baseline_binary)?);
        ensure!(
            subjects[0].is_like(&subjects[1]),
            "{} is another kind of file than {}; compare two of one kind",
            path.display(),
            args.inputs[0].display()
        );
    }
    if let Some(output) = &args.output {
        let inputs = args.inputs.iter().chain(&args.baseline);
        files::refuse_to_replace(output, inputs.chain(&args.binary).chain(&args.baseline_binary))?;
        for recording in subjects.iter().filter_map(Subject::recording) {
            files::refuse_to_replace_recorded(output, recording)?;
        }
    }
    let storage = Storage::default();
    let opened = subjects.iter().map(|subject| subject.open(&storage, &args.store));
    let opened: Vec<_> = opened.collect::<Result<_>>()?;
    let mut report =
        if args.baseline.is_some() { Report::comparing(args.normalize) } else { Report::default() };
    for (subject, opened) in subjects.iter().zip(&opened) {
        subject.add_to(&mut report, opened)?;
    }

    let sources = Sources::new(args.source_map.clone());
    let result = write(&report, &sources, &args);
    // A missing binary also explains why a function was not found.
    if let Some(note) = report.note(&sources) {
        eprintln!("runahead: note: {note}");
    }
    result
}

fn write(report: &Report, sources: &Sources, args: &Args) -> Result<()> {
    let function = args.function.as_deref().map(|name| lookup::find(report.functions(), name));
    let function = function.transpose()?;
    match &args.output {
        Some(path) => files::write(path, |out| write_html(report, sources, function, out)),
        None => print(report, sources, function, args),
    }
}

fn print(
    report: &Report,
    sources: &Sources,
    function: Option<FunctionId>,
    args: &Args,
) -> Result<()> {
    let has_time = report.has(Measure::Time);
    let (measure, total) = match args.sort {
        None => (if has_time { Measure::Time } else { Measure::Count }, false),
        Some(Sort::Time) => (Measure::Time, false),
        Some(Sort::TotalTime) => (Measure::Time, true),
        Some(Sort::Instructions) => (Measure::Count, false),
        Some(Sort::TotalInstructions) => (Measure::Count, true),
    };
    ensure!(report.has(measure), "there is no such column to sort by; leave out --sort");
    let limit = if args.top == 0 { usize::MAX } else { args.top };
    let terminal = Terminal::new(report, Order { measure, total }, limit);
    let stdout = Path::new("-");
    let Some(function) = function else {
        return files::write(stdout, |out| terminal.write_functions(out));
    };
    let (context, count) = (args.context.unwrap_or(0), terminal.context_count(function));
    let advice = match count {
        0 => "the function's counts are not divided by caller, so leave out --context",
        _ => "leave out --context to list them",
    };
    ensure!(context <= count, "there is no context {context}; {advice}");
    files::write(stdout, |out| {
        terminal.write_function(function, context, args.disassembly, sources, out)
    })
}
