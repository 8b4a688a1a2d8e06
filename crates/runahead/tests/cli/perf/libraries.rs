//! A program and its libraries from one recording.

use super::{BIAS, Project, functions, walk};
use crate::support::Run;

fn with_library() -> Project {
    let project = Project::new();
    project.run("echo 'word often(word x) { while (x % 7) x = mix(x); return x; }' >> main.c");
    project.run("clang-@ -O2 -g -fdebug-info-for-profiling -shared -fPIC work.c -o libwork.so");
    project
        .run("clang-@ -O0 -g -fdebug-info-for-profiling main.c libwork.so -Wl,-rpath,$PWD -o app");
    project
}

#[test]
fn one_recording_gives_one_profile_or_one_for_each_file() {
    let project = with_library();
    project.0.record_app();
    project.run("runahead gen app.rec -o each/");
    let whole = project.text("app.rec");
    assert!(["main", "work"].iter().all(|name| functions(&whole).contains(name)), "{whole}");
    let named = project.text("app.rec --binary app --binary libwork.so");
    assert_eq!(
        named,
        project.run("runahead merge --text each/app.prof each/libwork.so.prof -o -").stdout
    );
    project.shell("runahead gen app.rec --format bolt").fails_with("-o FOLDER/");

    // The library's counts are the larger, and the program's are divided with them.
    let scaled = project.text("app.rec --max-count 100000");
    let total = |text: &str, name| {
        runahead_profile::Profile::from_bytes(text.as_bytes()).unwrap().find(name).unwrap().total
    };
    assert!(total(&scaled, "main") * 20 < total(&scaled, "work"), "{scaled}");

    project.run("rm app libwork.so");
    project.shell("runahead gen app.rec --format afdo2 --binary /bin/sh").fails_with("libwork.so");
}

#[test]
fn a_pipe_is_read_once_for_all_files() {
    let project = with_library();
    let storage = runahead_binary::Storage::default();
    let library = runahead_binary::Binary::open(&storage, &project.0.join("libwork.so")).unwrap();
    project.write_data("both.data", "app", false, |data, program| {
        data.load(program, BIAS);
        data.load(&library, 2 * BIAS);
        for (first, second) in walk(program).zip(walk(&library)) {
            data.sample(&first, BIAS);
            data.sample(&second, 2 * BIAS);
        }
    });
    let whole = project.run("cat both.data | runahead gen - --format text -o -").stdout;
    project.run("runahead gen both.data --binary app; runahead gen both.data --binary libwork.so");
    assert_eq!(whole, project.run("runahead merge --text app.prof libwork.so.prof -o -").stdout);
}
