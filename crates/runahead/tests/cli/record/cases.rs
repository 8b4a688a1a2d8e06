//! Each program in `cases/` must give the same output and status recorded as alone, and must have
//! been sampled in each function that it defines with `SAMPLED`. Comments may add:
//!
//! - `flags:` for the compiler, and `options:` for `record`
//! - `prepare:` a shell command to run before each run
//! - `sampled:` more functions
//! - `shows:` or `lacks:` text of `show --json`, and `warns:` text of standard error
//!
//! `RUNAHEAD_CASE` picks the cases whose names hold its value.

use std::{env, fs, thread};

use super::{Stage, in_every_way, sources};
use crate::support::Run;

#[test]
fn every_program_does_as_it_does_alone() {
    let wanted = env::var("RUNAHEAD_CASE").unwrap_or_default();
    let files = fs::read_dir(sources().join("cases")).unwrap().map(|entry| entry.unwrap().path());
    let mut names: Vec<_> =
        files.map(|path| path.file_stem().unwrap().display().to_string()).collect();
    names.retain(|name| name.contains(&wanted));
    assert!(!names.is_empty());
    names.retain(|name| {
        let test = || in_every_way(|stage| check(stage, name));
        let runner = thread::Builder::new().name(name.clone());
        thread::scope(|scope| runner.spawn_scoped(scope, test).unwrap().join().is_err())
    });
    assert!(names.is_empty(), "these failed: {names:?}");
}

fn check(stage: &Stage, name: &str) {
    let file = format!("cases/{name}.c");
    let source = fs::read_to_string(sources().join(&file)).unwrap();
    let values =
        |prefix: &'static str| source.lines().filter_map(move |line| line.strip_prefix(prefix));
    let words = |prefix| values(prefix).flat_map(str::split_whitespace).collect::<Vec<_>>();
    let mut functions = words("// sampled: ");
    functions.extend(values("SAMPLED(").map(|rest| rest.trim_end_matches(')')));
    stage.build(&file, &words("// flags: "));
    let prepare = || {
        for script in values("// prepare: ") {
            stage
                .folder
                .command("/bin/sh")
                .args(["-c", script])
                .env("SOURCES", sources())
                .succeeds();
        }
    };
    let program = format!("./{name}");
    prepare();
    let alone = stage.command(&[&program]).finishes();
    assert_ne!(alone.status.code(), Some(1), "it fails alone: {alone:?}");
    let arguments = [words("// options: "), vec!["--overhead=300", &program]].concat();
    stage.until_sampled(|milliseconds| {
        prepare();
        let recorded = stage.record(&arguments).env("MILLISECONDS", milliseconds).finishes();
        assert_eq!(recorded.stdout, alone.stdout, "{recorded:?}");
        if recorded.stderr.contains("nothing was recorded") {
            return false;
        }
        assert_eq!(recorded.status, alone.status, "{recorded:?}");
        let summary = stage.summary();
        let shown = summary.to_string();
        assert_eq!(summary["divergences"].as_u64().unwrap_or(0), 0);
        assert!(!values("// lacks: ").any(|text| shown.contains(text)), "{shown}");
        let fewest = if arguments.contains(&"--verify") { 1 } else { 10 };
        summary["bursts"].as_u64() >= Some(fewest)
            && values("// shows: ").all(|text| shown.contains(text))
            && values("// warns: ").all(|text| recorded.stderr.contains(text))
            && functions.iter().all(|function| stage.time_in(function) > 0.0)
    });
}
