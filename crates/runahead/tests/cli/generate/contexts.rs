//! Profiles with calling contexts.

use std::collections::BTreeSet;

use runahead_profile::{Attributes, Profile};

use super::{App, FLOW_SENSITIVE_FLAGS, PROBE_FLAGS, assert_same};
use crate::support::{PROFILING_FLAGS, Run};

const RAW: &str = "--csspgo-preinliner=0 --gen-cs-nested-profile=0 --csprof-merge-cold-context=0";

fn with_script(flags: &[&str]) -> App {
    let app = App::recorded(flags);
    app.runahead("export app.rec --format perf-script --binary app -o app.script").succeeds();
    app
}

fn agrees_under_all_flags(app: &App) {
    let hot = app.middle_total(&format!("--perfscript app.script {RAW}"));
    let hot = format!("--profile-summary-hot-count={hot}");
    let trimmed = format!("--trim-cold-profile {hot}");
    let merged = format!("--csspgo-preinliner=0 {hot} --csprof-max-cold-context-depth=2");
    for flags in [
        "",
        RAW,
        "--ignore-stack-samples",
        "--skip-symbolization",
        "--gen-cs-nested-profile=0",
        "--use-context-cost-for-preinliner=0",
        "--sample-profile-hot-inline-threshold=1 --sample-profile-inline-growth-limit=2",
        &format!("{trimmed} --gen-cs-nested-profile=0"),
        &format!("{merged} --gen-cs-nested-profile=0"),
        &format!("{RAW} --compress-recursion=1 --infer-missing-frames=0"),
    ] {
        app.agrees_with_peer(&format!("--perfscript app.script {flags}"));
    }
    // Where nesting adds contexts to a base, llvm-profgen gives it the attributes of any one.
    for flags in ["--generate-merged-base-profiles", &trimmed, &merged] {
        let words = &format!("--perfscript app.script {flags}");
        let [ours, theirs] = [app.text(words), app.peer_text(words)].map(|text| {
            Vec::from_iter(text.lines().filter(|line| !line.starts_with(" !Attributes"))).join("\n")
        });
        assert_same(&ours, &theirs, words);
    }
}

#[test]
fn probe_contexts_from_a_perf_script_equal_llvm_profgens() {
    let app = with_script(PROBE_FLAGS);
    agrees_under_all_flags(&app);
    app.agrees_with_peer(&format!(
        "--perfscript app.script {RAW} --csprof-max-unsymbolized-context-depth=1"
    ));

    // Each intermediate file leads to the same end.
    let direct = app.text("--perfscript app.script");
    app.0.write("counts", app.text("--perfscript app.script --skip-symbolization"));
    assert_same(&app.text("--up counts"), &direct, "through the unsymbolized profile");
    app.0.write("raw", app.text(&format!("--perfscript app.script {RAW}")));
    app.agrees_with_peer("--llvm-sample-profile raw");
}

#[test]
fn line_contexts_from_a_perf_script_equal_llvm_profgens() {
    agrees_under_all_flags(&with_script(PROFILING_FLAGS));
}

#[test]
fn flow_sensitive_probes_equal_llvm_profgens() {
    let app = with_script(&[PROBE_FLAGS, FLOW_SENSITIVE_FLAGS].concat());
    app.agrees_with_peer("--perfscript app.script");
    app.agrees_with_peer("--perfscript app.script --ignore-stack-samples");
}

#[test]
fn a_recording_has_exact_contexts_with_its_tail_calls() {
    for (flags, choice) in [(PROBE_FLAGS, ""), (PROFILING_FLAGS, "--contexts")] {
        let app = App::recorded(flags);
        let contexts = |more: &str| {
            let text = app.text(&format!("app.rec {choice} {RAW} {more}"));
            let profile = Profile::from_bytes(text.as_bytes()).unwrap();
            assert_eq!(profile.kind.probe_based, flags == PROBE_FLAGS);
            let chain = |(context, _): (&runahead_profile::Context, _)| {
                Vec::from_iter(context.frames().map(|frame| profile.names.lossy(frame.name)))
                    .join(" ")
            };
            profile.functions().map(chain).collect::<BTreeSet<_>>()
        };
        let all = contexts("");
        assert!(all.contains("main outer middle leaf") && all.contains("main leaf"), "{all:#?}");
        assert!(flags != PROBE_FLAGS || !all.contains("main middle leaf"), "{all:#?}");
        assert!(all.contains("main even odd sum"), "{all:#?}");
        // A line profile adds a callee to the shortened context, for its head count.
        let shallow = contexts("--csprof-max-context-depth=1");
        assert!(shallow.iter().any(|chain| chain.ends_with("middle leaf")), "{shallow:#?}");
        assert!(!shallow.contains("main outer middle leaf"), "{shallow:#?}");
    }
}

#[test]
fn clang_finds_no_stale_checksum_and_inlines_what_the_pre_inliner_chose() {
    let app = App::recorded(PROBE_FLAGS);
    let inlines_large = |flags: &str| {
        app.runahead(&format!("gen app.rec --binary app {flags}")).succeeds();
        let profile = Profile::from_bytes(&std::fs::read(app.0.join("app.prof")).unwrap()).unwrap();
        let mut inlinees = profile.find("main").unwrap().inlinees().iter();
        let chosen = inlinees.any(|callee| {
            profile.names.text(callee.name) == b"large"
                && callee.samples.attributes & Attributes::SHOULD_BE_INLINED != 0
        });
        let remarks =
            app.rebuild(PROBE_FLAGS, "-Rpass=sample-profile -mllvm -report-profile-staleness");
        assert!(remarks.starts_with("(0/") && !remarks.contains("warning"), "{remarks}");
        assert_eq!(remarks.contains("'large' inlined into 'main'"), chosen, "{remarks}");
        chosen
    };
    assert!(inlines_large(""));
    assert!(!inlines_large("--csspgo-replay-preinline"));
}
