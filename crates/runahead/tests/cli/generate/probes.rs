//! The probe codec on what clang, lld and rustc really write.

use runahead_binary::{Binary, Storage, probes};

use super::{App, FLOW_SENSITIVE_FLAGS, PROBE_FLAGS, SOURCE, assert_same};
use crate::support::{Folder, Run, tool};

/// Checks the printed probes against llvm-profgen's, and returns how many sentinels there are.
#[track_caller]
fn round_trips_and_prints_as_peer(app: &App) -> usize {
    let storage = Storage::default();
    let binary = Binary::open(&storage, &app.0.join("app")).unwrap();
    let index = binary.probes().unwrap().unwrap();
    let [descriptors, section] = index.sections();
    let symbols = |guid| index.symbol_address(guid);
    let trees = probes::decode(section, symbols).unwrap();
    assert!(probes::encode(&trees, symbols) == section);
    assert!(
        probes::encode_descriptors(&probes::decode_descriptors(descriptors).unwrap())
            == descriptors
    );

    let words = "--binary app --perfscript /dev/null -o /dev/null --show-disassembly-only --show-pseudo-probe";
    let printed = [app.runahead("probes app").succeeds(), app.llvm("llvm-profgen", words)];
    let [ours, theirs] = printed.map(|printed| probe_lines(&printed.stdout));
    assert!(ours.contains("Inlined: @"));
    assert_same(&ours, &theirs, "probes");
    trees.iter().filter(|tree| tree.sentinel.is_some()).count()
}

/// The descriptors, then each probe after its address. Probes of one address have no set order.
fn probe_lines(printed: &str) -> String {
    let mut descriptors: Vec<_> = printed
        .lines()
        .filter(|line| line.starts_with("GUID:") || line.starts_with("Hash:"))
        .map(String::from)
        .collect();
    let address = |line: &str| u64::from_str_radix(line.split_once(':')?.0.trim(), 16).ok();
    // We print an address above its probes, and llvm-profgen an instruction below them.
    let mut lines: Vec<_> = printed.lines().collect();
    if printed.contains("Disassembly of") {
        lines.reverse();
    }
    let (mut current, mut found) = (0, Vec::new());
    for line in lines {
        current = address(line).unwrap_or(current);
        found.extend(line.starts_with(" [Probe]").then(|| format!("{current:016x}{line}")));
    }
    found.sort();
    descriptors.extend(found);
    descriptors.join("\n")
}

#[test]
fn clang_builds() {
    for more in [&[], FLOW_SENSITIVE_FLAGS] {
        round_trips_and_prints_as_peer(&App::built(&[PROBE_FLAGS, more].concat()));
    }
}

#[test]
fn a_thin_lto_build_whose_renamed_local_needs_a_sentinel() {
    let app = App(Folder::new());
    let other = "__attribute__((noinline)) static int local(int x) { return x > 9 ? x / 3 : x; }\n\
                 int shared(int x) { return local(x) + 1; }";
    app.0.write("other.c", other);
    let source = format!("int shared(int);\n{}", SOURCE.replace("never(count)", "shared(count)"));
    app.0.clang(
        "app",
        &source,
        &[PROBE_FLAGS, &["-flto=thin", "-fuse-ld=lld", "other.c"]].concat(),
    );
    assert!(round_trips_and_prints_as_peer(&app) > 0);
}

#[test]
fn a_rustc_build() {
    let app = App(Folder::new());
    // llvm-profgen cannot print the probes of code that rustc has inlined before LLVM sees it.
    let source = "#![no_main]
        fn step(x: i32) -> i32 { if x > 9 { x / 3 } else { x * 5 } }
        #[no_mangle] extern \"C\" fn main(count: i32) -> i32 { step(step(count)) }";
    let flags =
        ["-Copt-level=1", "-g", "-Cno-prepopulate-passes", "-Cpasses=pseudo-probe,default<O3>"];
    app.0.compile(&tool("rustc"), "app.rs", source, &flags);
    round_trips_and_prints_as_peer(&app);
}

#[test]
fn damage_is_reported_with_its_offset_and_absence_with_the_flag() {
    let app = App::built(PROBE_FLAGS);
    let one = app.runahead("probes app --function leaf").succeeds().stdout;
    assert!(one.contains("<leaf>:") && !one.contains("<main>:"), "{one}");

    app.llvm("llvm-objcopy", "--dump-section .pseudo_probe=section app");
    app.0.write("section", &std::fs::read(app.0.join("section")).unwrap()[..12]);
    app.llvm("llvm-objcopy", "--update-section .pseudo_probe=section app damaged");
    app.runahead("probes damaged").fails_with("section .pseudo_probe is damaged at byte");
    app.llvm("llvm-objcopy", "--remove-section .pseudo_probe app plain");
    app.runahead("probes plain").fails_with("-fpseudo-probe-for-profiling");
}
