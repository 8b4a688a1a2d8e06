//! Line profiles without contexts.

use runahead_profile::Profile;

use super::{App, FLOW_SENSITIVE_FLAGS, SOURCE, assert_same};
use crate::support::{Folder, PROFILING_FLAGS, Run};

const RANGES: &str = "--unsymbolized-profile app.ranges --use-offset=0";

fn export_ranges(app: &App) {
    app.runahead("export app.rec --format ranges --binary app -o app.ranges").succeeds();
}

#[test]
fn a_recording_gives_the_profile_that_llvm_profgen_makes_of_its_ranges() {
    for more in [&["-gdwarf-4", "-no-pie"], &["-gdwarf-5", "-fuse-ld=lld"], FLOW_SENSITIVE_FLAGS] {
        let app = App::recorded(&[PROFILING_FLAGS, more].concat());
        export_ranges(&app);
        let text = app.text("app.rec --corrections=0");
        assert_same(&text, &app.peer_text(RANGES), &more.join(" "));
        assert!(text.contains(" outer:") && text.contains("twice") && !text.contains("\nnever:"));
    }
}

#[test]
fn so_does_a_gcc_build() {
    let app = App(Folder::new());
    app.0.gcc("app", SOURCE, &["-O2", "-g"]);
    app.0.record_app();
    export_ranges(&app);
    assert_same(&app.text("app.rec --corrections=0"), &app.peer_text(RANGES), "gcc");
}

#[test]
fn flags_and_formats_act_as_llvm_profgens_do() {
    let app = App::recorded(PROFILING_FLAGS);
    export_ranges(&app);
    for flags in [
        "-fill-zero-for-all-funcs",
        "--update-total-samples=1",
        "--mark-all-context-preinlined",
        &format!("--trim-cold-profile --profile-summary-cold-count={}", app.middle_total(RANGES)),
    ] {
        app.agrees_with_peer(&format!("{RANGES} {flags}"));
    }
    for flags in ["--populate-profile-symbol-list", "--format binary", "--use-md5"] {
        let words = format!("--binary app {RANGES} {flags} -o");
        app.runahead(&format!("gen {words} ours.prof")).succeeds();
        app.llvm("llvm-profgen", &format!("{words} peer.prof"));
        let [ours, theirs] = ["ours", "peer"].map(|name| {
            // llvm-profdata crashes when asked for a list that is not there.
            let list = if flags.contains("symbol-list") { "--show-prof-sym-list" } else { "" };
            let words = format!("show --sample {list} --detailed-summary {name}.prof");
            app.llvm("llvm-profdata", &words).stdout
        });
        assert_same(&ours, &theirs, flags);
        assert_eq!(ours.contains("\nnever\n"), flags.contains("symbol-list"));
    }
}

#[test]
fn clang_applies_the_profile() {
    let app = App::recorded(PROFILING_FLAGS);
    assert_eq!(
        app.runahead("gen app.rec --binary app").succeeds().stderr,
        "runahead: wrote app.prof\n"
    );
    let remarks = app.rebuild(PROFILING_FLAGS, "-Rpass-analysis=sample-profile");
    assert!(remarks.matches("Applied").count() > 30, "{remarks}");
    assert!(!remarks.contains("warning"), "{remarks}");
}

#[test]
fn recordings_add_up_and_huge_counts_are_scaled_down_in_proportion() {
    let app = App::built(PROFILING_FLAGS);
    let one = app.0.record_app();
    let heads = |words: &str| {
        let profile = Profile::from_bytes(app.text(words).as_bytes()).unwrap();
        let largest = profile.functions().map(|(_, samples)| samples.max_count()).max().unwrap();
        (["leaf", "outer"].map(|name| profile.find(name).unwrap().head), largest)
    };
    let ([leaf, outer], largest) = heads("app.rec");
    assert_eq!(heads("app.rec app.rec").0, [2 * leaf, 2 * outer]);

    let mut fleet = runahead_recording::Recording::default();
    fleet.merge(&one, (1 << 48) / largest);
    app.0.write("fleet.rec", fleet.to_bytes());
    let ([many_leaf, many_outer], largest) = heads("fleet.rec");
    assert!((1 << 30..1 << 32).contains(&largest), "{largest}");
    let ratio = (many_leaf as f64 / many_outer as f64) / (leaf as f64 / outer as f64);
    assert!((ratio - 1.0).abs() < 1e-4, "{ratio}");
}
