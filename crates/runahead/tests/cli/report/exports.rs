//! The pprof and Firefox Profiler exports, against the folded stacks.

use std::collections::{BTreeMap, BTreeSet};

use super::{Recorded, line_with, row_of};
use crate::support::{Run, tool};

/// Two lines may name the same stack, since a program and its loader each have a `_start`.
fn folded(Recorded(folder): &Recorded, weight: &str) -> Vec<(String, u64)> {
    let text =
        folder.runahead(["export", "app.rec", "--format=folded", "--weight", weight]).succeeds();
    let lines = text.stdout.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines.map(|(stack, weight)| (stack.to_owned(), weight.parse().unwrap())).collect()
}

fn sum(stacks: &[(String, u64)]) -> f64 {
    stacks.iter().map(|stack| stack.1).sum::<u64>() as f64
}

#[test]
fn pprof_agrees_on_every_function() {
    let app = Recorded::new();
    app.0.runahead(["export", "app.rec", "--format=pprof", "-o", "app.pb.gz"]).succeeds();
    let pprof = |options: &[&str]| {
        let mut command = app.0.command(tool("go"));
        command.args(["tool", "pprof", "-nodefraction=0"]).args(options).arg("app.pb.gz");
        command.succeeds().stdout
    };
    let report = app.report(&["--top=0"]).stdout;
    for (index, (weight, unit)) in
        [("time", "ns"), ("instructions", "count")].into_iter().enumerate()
    {
        let mut expected = BTreeMap::<&str, [u64; 2]>::new();
        let stacks = folded(&app, weight);
        for (stack, weight) in &stacks {
            expected.entry(stack.rsplit(';').next().unwrap()).or_default()[0] += weight;
            // A recursive function counts once.
            for name in stack.split(';').collect::<BTreeSet<_>>() {
                expected.entry(name).or_default()[1] += weight;
            }
        }
        let top = pprof(&["-top", &format!("-sample_index={index}"), &format!("-unit={unit}")]);
        let rows = top.lines().skip_while(|line| !line.contains("flat%")).skip(1).map(|line| {
            let cells: Vec<_> = line.split_whitespace().collect();
            (cells[5], [0, 3].map(|cell| cells[cell].trim_end_matches(unit).parse().unwrap()))
        });
        assert_eq!(rows.collect::<BTreeMap<_, _>>(), expected);
        let share = expected["many"][1] as f64 / sum(&stacks);
        assert!(row_of(&report, "many").contains(&format!("{:.1}%", share * 100.0)), "{report}");
    }
    let lines = pprof(&["-top", "-lines", "-sample_index=instructions"]);
    assert!(line_with(&lines, "app.c:11").contains("(inline)"));
}

#[test]
fn the_firefox_profile_holds_the_same_stacks() {
    let app = Recorded::new();
    let profile = app.0.runahead(["export", "app.rec", "--format=firefox"]).succeeds().json();
    for (thread, weight) in
        profile["threads"].as_array().unwrap().iter().zip(["time", "instructions"])
    {
        let at = |table: &str, column: &str, row: u64| thread[table][column][row as usize].as_u64();
        let mut found = BTreeMap::<String, u64>::new();
        for sample in 0..thread["samples"]["length"].as_u64().unwrap() {
            let frames = std::iter::successors(at("samples", "stack", sample), |&stack| {
                at("stackTable", "prefix", stack)
            });
            let names = frames.map(|stack| {
                let function = at("frameTable", "func", at("stackTable", "frame", stack)?)?;
                thread["stringArray"][at("funcTable", "name", function)? as usize].as_str()
            });
            let mut names: Vec<_> = names.map(Option::unwrap).collect();
            names.reverse();
            *found.entry(names.join(";")).or_default() += at("samples", "weight", sample).unwrap();
        }
        let lines = folded(&app, weight);
        let unit = if weight == "time" { 1e3 } else { sum(&lines) / 1e9 };
        let mut expected = BTreeMap::<String, Vec<f64>>::new();
        for (stack, weight) in lines {
            expected.entry(stack).or_default().push(weight as f64 / unit);
        }
        assert!(!found.is_empty() && found.keys().all(|stack| expected.contains_key(stack)));
        for (stack, parts) in expected {
            let found = found.get(&stack).map_or(0.0, |&found| found as f64);
            // Each part is rounded to a unit, and so is the whole.
            let error = (found - parts.iter().sum::<f64>()).abs();
            assert!(error <= parts.len() as f64 + 1.0, "{stack}: {found} for {parts:?}");
        }
    }
}
