//! What `report` prints.

use std::fs;

use super::{APP, Recorded, assert_figure, line_with, row_of};
use crate::support::{Folder, Run, llvm_tool, tool};

#[test]
fn lines_branches_loops_and_calls_have_their_true_ratios() {
    for compiler in [llvm_tool("clang"), tool("gcc")] {
        let app = Recorded::build(&compiler, APP, &[]);
        let table = app.report(&["--sort=total-instructions"]);
        assert_eq!(table.stderr, "");
        assert!(line_with(&table.stdout, "Instructions").contains("CPU time"));
        let names = ["step", "count", "many", "few"];
        let places = names.map(|name| table.stdout.find(row_of(&table.stdout, name)));
        assert!(places.is_sorted() && table.stdout.contains("  mix [inlined]\n"), "{table:?}");

        let step = app.report(&["--function=step"]).stdout;
        assert!(line_with(step.split("Callers").nth(1).unwrap(), "app").ends_with("main"));
        assert!(step.split("Callees").nth(1).unwrap().contains("seldom"));
        assert_figure(line_with(&step, "if (round % 5 == 0)"), "% to line 26", 80.0);
        assert_figure(line_with(&step, "handlers[round"), "% to usual", 75.0);
        assert_figure(line_with(&step, "handlers[round"), "% to seldom", 25.0);

        let code = app.report(&["--function=step", "--disassembly"]).stdout;
        assert!(line_with(&code, "% taken").contains(" j"));
        assert!(line_with(&code, "% to usual").contains("call "));

        // The loop runs 10 times for one caller and 30 times for the other.
        let all = app.report(&["--function=count"]).stdout;
        assert_figure(line_with(&all, "for (int turn"), " trips", 20.0);
        assert!(line_with(&all, "mix(turn)").contains("inlines mix"));
        for (caller, trips) in [("count ← few", 10.0), ("count ← many", 30.0)] {
            let row = line_with(&all, caller).split(caller).next().unwrap();
            let number = row.split_whitespace().last().unwrap();
            let one = app.report(&["--function=count", "--context", number]).stdout;
            assert_figure(&one, " trips", trips);
        }
        assert!(app.report(&["--function=mix"]).stdout.contains("sink = x;"));
    }
}

#[test]
fn an_inlined_call_runs_once_a_trip_whether_its_code_is_hoisted_or_loops() {
    let source = "unsigned seed = 1;
        volatile unsigned sink;
        static unsigned next(void) { return seed = seed * 1103515245 + 12345; }
        static void spin(void) { for (unsigned i = 0; i < 9; i++) sink; }
        __attribute__((noinline)) unsigned mix(unsigned trips) {
          unsigned sum = 0;
          while (trips--) {
            unsigned value = next();
            spin();
            sum ^= value >> 3;
          }
          return sum;
        }
        int main(int count, char **_) { for (int i = 0; i < 500000; i++) sink = mix(count + 39); }";
    let app = Recorded::build(&llvm_tool("clang"), source, &["-O2", "-w"]);
    let listing = app.report(&["--function=mix"]).stdout;
    let runs = |code| {
        let figure = line_with(&listing, code).split_whitespace().find(|word| word.ends_with('M'));
        figure.and_then(|figure| figure.trim_end_matches('M').parse::<f64>().ok())
    };
    for call in ["= next();", "spin();"] {
        let ratio = runs(call).zip(runs("sum ^=")).map(|(call, plain)| call / plain);
        assert!(ratio.is_some_and(|ratio| (ratio - 1.0).abs() < 0.05), "{listing}");
    }
}

#[test]
fn missing_files_degrade_with_one_note_that_leads_back_to_them() {
    let app = Recorded::new();
    let Recorded(folder) = &app;
    folder.write("moved/app.c", APP);
    folder.write("app.c", format!("// edited\n{APP}"));
    let edited = app.report(&["--function=step"]);
    assert!(!edited.stdout.contains("handlers[") && edited.stdout.contains("% to usual"));
    assert_eq!(edited.stderr.lines().count(), 1);
    assert!(line_with(&edited.stderr, "has changed since the build").contains("--source-map"));
    let map = format!("--source-map={}=moved", folder.path().canonicalize().unwrap().display());
    assert!(app.report(&["--function=step", &map]).stdout.contains("handlers["));

    fs::rename(folder.join("app"), folder.join("moved/app")).unwrap();
    for options in [&[][..], &["-o", "page.html"]] {
        let gone = app.report(options);
        assert_eq!(gone.stderr.lines().count(), 1);
        assert!(gone.stderr.contains("--binary"));
    }
    assert!(app.report(&[]).stdout.contains("app+0x"));
    assert!(app.report(&["--binary=moved/app"]).stdout.contains("step"));

    let fails = |options: &[&str], cause| {
        let common = ["report", "app.rec", "--binary=moved/app"];
        folder.runahead([&common, options].concat()).fails_with(cause);
    };
    fails(&["--function=nothing"], "no function named nothing");
    fails(&["--function=a"], "functions match a");
    fails(&["--function=step", "--context=7"], "no context 7");
}

#[test]
fn no_output_replaces_a_recording_or_a_program_that_ran() {
    let Recorded(folder) = Recorded::new();
    folder.write("all/copy.rec", fs::read(folder.join("app.rec")).unwrap());
    for command in [&["report"][..], &["export", "--format=folded"]] {
        for (input, output) in [("app.rec", "app.rec"), ("app.rec", "app"), ("all", "all/copy.rec")]
        {
            folder.runahead(command).args([input, "-o", output]).fails_with("also an input");
        }
        folder.runahead(command).args(["app.rec", "-o", "no/out"]).fails_with("does not exist");
    }
}

#[test]
fn two_builds_are_compared_by_name() {
    let app = Recorded::new();
    app.add(&llvm_tool("clang"), "old", APP, &["-UMANY", "-DMANY=1"]);
    let text = app.report(&["--baseline=old.rec", "--sort=total-instructions"]).stdout;
    let change = |name| row_of(&text, name).split(" pt").nth(1).unwrap().rsplit(' ').next();
    assert!(change("many").unwrap().starts_with('+'), "{text}");
    assert!(change("few").unwrap().starts_with('-'), "{text}");

    let same = app.report(&["--baseline=app.rec"]).stdout;
    let is_change = |cell: &str| cell.starts_with(['+', '-']) && !cell.starts_with("--");
    assert!(row_of(&same, "step").contains('%'));
    assert!(!same.split_whitespace().any(is_change), "{same}");
}

#[test]
fn a_sample_profile_gets_its_source_from_the_binary() {
    let app = Recorded::build(&llvm_tool("clang"), APP, &["-fdebug-info-for-profiling"]);
    let Recorded(folder) = &app;
    folder.runahead(["gen", "app.rec", "--binary=app", "-o", "app.prof"]).succeeds();
    let report = |options: &[&str]| folder.runahead([&["report", "app.prof"], options].concat());
    let table = report(&[]).succeeds();
    assert!(table.stdout.contains("Samples") && table.stdout.contains("mix [inlined]"));
    assert!(table.stderr.contains("--binary"));
    assert_figure(&report(&["--function=step"]).succeeds().stdout, "% to usual", 75.0);
    let step = report(&["--function=step", "--binary=app"]).succeeds().stdout;
    assert_figure(line_with(&step, "handlers[round"), "% to usual", 75.0);
    report(&["--baseline=app.rec"]).fails_with("another kind of file");
}

#[test]
fn a_contextual_profile_keeps_its_contexts() {
    let folder = Folder::new();
    let callees = "[{Guid: 2, Counters: [3, 27]}, {Guid: 3, Counters: [1, 9]}]";
    folder.write(
        "c.yaml",
        format!("Contexts: [{{Guid: 1, Counters: [4, 56], Callsites: [{callees}]}}]"),
    );
    let root = folder.runahead(["report", "c.yaml", "--function=1"]).succeeds();
    assert!(line_with(&root.stdout, "60.0%").contains("100.0%"));
    assert_figure(line_with(&root.stdout, "call site 0"), "% to 2", 75.0);
    assert!(root.stderr.contains("3 of 3 functions have only a GUID"));
}
