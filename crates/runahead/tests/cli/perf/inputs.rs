//! perf.data and perf script, judged by perf and llvm-profgen.

use runahead_binary::{Binary, LinkedAddress, Storage};

use super::{BIAS, Project, functions, walk};
use crate::support::Run;

const CLANG: &str = "clang-@ -g -fdebug-info-for-profiling";
const SCRIPT: &str = "perf script --show-mmap-events";

#[test]
fn branch_stacks_give_llvm_profgens_profile_by_every_route() {
    let project = Project::built(CLANG);
    let expected = project.peer_text("--binary app --perfdata app.data");
    assert!(expected.contains(" often:"), "{expected}");
    project.run(&format!(
        "{SCRIPT} -i app.data -F ip,brstack > a.txt; {SCRIPT} -i app.data -F +brstack > b.txt"
    ));
    project.run("runahead merge app.data -o app.rec");
    for input in [
        "app.data",
        "-pd app.data",
        "--perfscript a.txt",
        "b.txt",
        "- < app.data",
        "app.rec --corrections=0",
    ] {
        assert_eq!(project.text(&format!("--binary app {input}")), expected, "{input}");
    }
    assert_eq!(project.text("app.data"), expected);
    let doubled = project.text("--binary app app.data a.txt");
    project.0.write("once", expected);
    assert_eq!(doubled, project.run("runahead merge --text once once -o -").stdout);
    assert_eq!(project.run("runahead show --json a.txt").json()["perf_samples"], 300);
}

#[test]
fn call_chains_give_llvm_profgens_contexts() {
    let project = Project::built("clang-@ -g -fpseudo-probe-for-profiling");
    let mut script = String::new();
    project.write_data("chains.data", "app", true, |data, binary| {
        data.load(binary, BIAS);
        for sample in walk(binary) {
            data.sample(&sample, BIAS);
            script.extend(sample.stack.iter().map(|address| format!("\t{address:16x}\n")));
            script.extend(
                sample.branches.iter().map(|[from, to]| format!(" {from:#x}/{to:#x}/P/-/-/0 ")),
            );
            script.push('\n');
        }
    });
    // perf prints the frames as file offsets, which llvm-profgen takes for addresses.
    project.0.write("linked.txt", script);
    project.run(&format!("{SCRIPT} -i chains.data -F pid,ip,brstack > chains.txt"));
    let flags = "--binary app --csspgo-preinliner=0 --gen-cs-nested-profile=0 --csprof-merge-cold-context=0";
    let expected = project.peer_text(&format!("{flags} --perfscript linked.txt"));
    assert!(expected.contains("[main:"), "{expected}");
    for input in ["chains.data", "chains.txt", "linked.txt"] {
        assert_eq!(project.text(&format!("{flags} {input}")), expected, "{input}");
    }
}

#[test]
fn processes_at_different_addresses_keep_their_own_samples() {
    let project = Project::built(CLANG);
    project.write_data("many.data", "app", false, |data, binary| {
        let bias = |pid: u32| BIAS + u64::from(pid.min(2)) * 0x1000;
        for pid in [1, 2] {
            data.pid = pid;
            data.load(binary, bias(pid));
        }
        data.fork(3);
        for (pid, sample) in (1..=3).cycle().zip(walk(binary)) {
            data.pid = pid;
            data.sample(&sample, bias(pid));
        }
    });
    project.run(&format!("{SCRIPT} --show-task-events -i many.data -F pid,ip,brstack > many.txt"));
    let expected = project.text("--binary app app.data");
    assert_eq!(project.text("--binary app many.data"), expected);
    assert_eq!(project.text("--binary app many.txt --pid 1,2,3"), expected);
    assert_ne!(project.text("--binary app many.data --pid 3"), expected);
    project.shell("runahead gen --binary app many.data --pid 4").fails_with("--pid");
}

#[test]
fn what_perf_records_is_read_as_perf_reads_it() {
    let project = Project::built("clang-@ -g -fdebug-info-for-profiling -fno-omit-frame-pointer");
    // An ordinary user may not be allowed to ask for the kernel's frames.
    let record = "perf record -q --no-buildid-cache --user-callchains -e cpu-clock:u";
    for recording in [
        "-g -o x.data ./app",
        "-z --buildid-mmap -o x.data ./app",
        "-z -g -o - ./app > x.data",
        "--call-graph dwarf,512 -d --sample-cpu -e page-faults/period=100000/u -o x.data ./app",
    ] {
        project.run(&format!("{record} {recording}; {SCRIPT} -G -i x.data > x.txt"));
        let direct = project.run("cat x.data | runahead gen - --binary app --format text -o -");
        assert!(direct.stderr.contains("no branch records"), "{}", direct.stderr);
        assert!(functions(&direct.stdout).contains(&"work"), "{}", direct.stdout);
        assert_eq!(direct.stdout, project.text("x.txt --binary app"), "{recording}");
        if recording.starts_with("-g") {
            project.run(&format!("{SCRIPT} -i x.data > chains.txt"));
            for input in ["x.data", "chains.txt"] {
                let folded =
                    project.run(&format!("runahead export {input} --format folded")).stdout;
                assert!(folded.contains(";main;work"), "{folded}");
            }
        }
    }
}

#[test]
fn a_binary_is_matched_by_build_id_of_any_length_and_else_by_name() {
    for id in ["0x0102030405060708", "md5", "sha1", &format!("0x{}", "ab".repeat(32))] {
        let project = Project::built(&format!("{CLANG} -Wl,--build-id={id}"));
        let expected = project.text("app.data --binary app");
        project.run(&format!("mv app renamed; {CLANG} -O0 main.c work.c -o app"));
        assert_eq!(project.text("app.data --binary renamed"), expected);
        project
            .shell("runahead gen app.data --binary app")
            .fails_with("not the build that was recorded");
    }
}

#[test]
fn the_files_that_hold_the_samples_are_listed_if_the_binary_has_none() {
    let project = Project::built(CLANG);
    project.run(&format!(
        "{CLANG} -O0 main.c work.c -o other; perf script -i app.data -F ip,brstack > bare.txt"
    ));
    let listed = format!("100.0%  {}", project.0.join("app").display());
    project.shell("runahead gen app.data --binary other").fails_with(&listed);
    project.shell("runahead gen bare.txt --binary app").fails_with("--show-mmap-events");
    project.shell("runahead gen --perfscript main.c --binary app").fails_with("main.c: line 3");
    project.shell("head -c 5000 app.data > cut; runahead show cut").fails_with("at byte 5000");
    assert!(!project.0.join("other.prof").exists() && !project.0.join("app.prof").exists());
}

#[test]
fn an_exported_script_gives_the_recordings_own_profile() {
    let project = Project::built(CLANG);
    project.0.record_app();
    project.run("runahead export app.rec --format perf-script -o app.txt");
    let storage = Storage::default();
    let binary = Binary::open(&storage, &project.0.join("app")).unwrap();
    // llvm-profgen does not count the linker's stubs, which a burst may pass on the way out.
    let is_code = |line: &&str| {
        let first = line.split_once('-').filter(|(_, rest)| !rest.starts_with('>'));
        let first = first.map(|(first, _)| LinkedAddress(u64::from_str_radix(first, 16).unwrap()));
        first.is_some_and(|first| binary.code().at(first).is_some())
    };
    let ranges = |text: String| Vec::from_iter(text.lines().filter(is_code).map(String::from));
    let flags = "--binary app --skip-symbolization --ignore-stack-samples --use-offset=0";
    let ours = ranges(project.text(&format!("{flags} app.rec")));
    assert!(ours.len() > 5, "{ours:?}");
    assert_eq!(ours, ranges(project.peer_text(&format!("{flags} --perfscript app.txt"))));
}

#[test]
fn remarks_neither_spoil_the_profile_nor_fail_the_command() {
    let project = Project::built(CLANG);
    let flags = "app.data --show-mmap-events --show-density";
    assert_eq!(project.text(flags), project.text("app.data"));
    assert!(project.run(&format!("runahead gen {flags}")).stdout.contains("Mmap: Binary"));
    project.run(&format!("runahead gen {flags} > /dev/full"));
}

#[test]
fn what_plain_samples_cannot_tell_is_refused() {
    let project = Project::built(CLANG);
    project.run(&format!("{SCRIPT} -i app.data -F pid,ip > plain.txt"));
    project.shell("runahead overlap app.data plain.txt").fails_with("plain.txt has no branch");
    project.shell("runahead ctx roots plain.txt").fails_with("plain samples");
    project.0.record_app();
    let mixed = project.run("runahead gen app.rec plain.txt --binary app").stderr;
    assert!(mixed.contains("perf's samples count for little"), "{mixed}");
}
