//! `--format bolt`, judged by BOLT.

use std::collections::BTreeMap;

use super::Project;
use crate::support::Run;

const THROWER: &str = r#"
    volatile int sink;
    __attribute__((noinline)) static void check(int x) { if (x == -1) throw x; sink = x; }
    __attribute__((noinline)) static void join(int x) noexcept { sink = x; }
    extern "C" int work(int x) {
        for (int i = 0; i < x; i++) {
            try { check(i); sink = 1; check(sink); } catch (int) { sink = 2; }
            if (sink & 1) sink = 3;
            if (sink & 2) join(i);
            sink = sink * 7 + sink / 3 + sink % 5;
        }
        return sink;
    }
    int main(int count, char **) { return work(count) == 7; }
"#;

/// The counts of the edges inside functions.
fn edges(fdata: &str) -> BTreeMap<String, &str> {
    let rows = fdata.lines().map(|line| Vec::from_iter(line.split(' ')));
    let inner = rows.filter(|row| row[1] == row[4]);
    inner.map(|row| (format!("{} {} {}", row[1], row[2], row[5]), row[7])).collect()
}

#[test]
fn the_edges_are_those_that_perf2bolt_finds() {
    for sources in ["main.c work.c", "throw.cpp -lstdc++"] {
        let project = Project::new();
        project.0.write("throw.cpp", THROWER);
        project.run(&format!("clang-@ -O2 -Wl,--emit-relocs {sources} -o app"));
        project.simulate("app");
        project.run("runahead gen app.data --format bolt");
        let ours = project.0.read("app.fdata");
        let peer = project.run("perf2bolt-@ app -p app.data -o peer.fdata").stdout;
        assert!(peer.contains("mismatching disassembled function contents: 0"), "{peer}");
        assert_eq!(edges(&ours), edges(&project.0.read("peer.fdata")));
    }
}

#[test]
fn bolt_applies_a_recording_in_full_and_the_program_still_runs() {
    let project = Project::built("clang-@ -Wl,--emit-relocs");
    project.0.record_app();
    project.run("runahead gen app.rec --binary app --format bolt");
    let lay_out = |fdata| {
        let bolt = format!("llvm-bolt-@ app -data {fdata} -o laid-out -reorder-blocks=ext-tsp");
        let log = project.run(&format!("{bolt} 2>&1; ./laid-out")).stdout;
        assert!(!log.contains("invalid (possibly stale)"), "{log}");
        log
    };
    lay_out("app.fdata");

    // A burst may reach the start-up and exit code, which BOLT follows only in part.
    let all = project.0.read("app.fdata");
    let is_own = |row: &&str| {
        ["main", "work", "often/1", "seldom/1", "rare/1"].contains(&row.split(' ').nth(4).unwrap())
    };
    project.0.write("own.fdata", String::from_iter(all.split_inclusive('\n').filter(is_own)));
    let log = lay_out("own.fdata");
    let gap = log.split("CFG flow conservation gap ").nth(1).unwrap().split('%').next().unwrap();
    assert!(gap.parse::<f64>().unwrap() < 5.0, "{log}");
    assert!(log.contains(" 5 out of ") && !log.contains("objects was ignored"), "{log}");
    project
        .shell("strip app; runahead gen app.rec --binary app --format bolt")
        .fails_with("no symbols");
}
