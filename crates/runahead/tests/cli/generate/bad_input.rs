//! Each refusal names its cause and leaves the earlier profile alone.

use runahead_recording::Recording;

use super::{App, SOURCE};
use crate::support::{Folder, PROFILING_FLAGS, Run, llvm_tool};

impl App {
    #[track_caller]
    fn refuses(&self, words: &str, cause: &str) {
        self.0.write("old.prof", "earlier");
        self.runahead(&format!("gen -o old.prof {words}")).fails_with(cause);
        assert_eq!(self.0.read("old.prof"), "earlier");
    }
}

#[test]
fn another_build_is_refused_by_its_build_id_or_its_content() {
    for (link, cause) in
        [("-Wl,--build-id", "it has build id"), ("-Wl,--build-id=none", "it has content hash")]
    {
        let flags = [PROFILING_FLAGS, &[link]].concat();
        let app = App::recorded(&flags);
        std::fs::copy(app.0.join("app"), app.0.join("copy")).unwrap();
        app.runahead("gen app.rec --binary copy").succeeds();
        app.0.clang("app", &SOURCE.replace("31", "33"), &flags);
        app.refuses("app.rec --binary app", cause);
        app.runahead("export app.rec --format ranges")
            .fails_with("not the build that was recorded");
        std::fs::rename(app.0.join("app"), app.0.join("other")).unwrap();
        app.refuses("app.rec --binary other", "/app (");
    }
}

#[test]
fn missing_debug_info_and_broken_files_are_refused() {
    let app = App::recorded(&["-O2"]);
    app.refuses("app.rec --binary app", "no debug info; build it with -g");
    app.refuses("app.rec --binary app.c", "app.c: it is not a 64-bit ELF file");
    app.refuses("app.rec --binary app --show-disassembly-only", "does not disassemble");
    app.refuses("--binary app", "RECORDING");
    app.refuses("app.rec --debug-file-directory absent", "is no folder");
    app.runahead("gen app.rec --binary app -o ./app.rec").fails_with("also an input");

    let whole = std::fs::read(app.0.join("app.rec")).unwrap();
    app.0.write("cut.rec", &whole[..whole.len() / 2]);
    app.refuses("cut.rec --binary app", "cut.rec");
    app.0.write("empty.rec", Recording::default().to_bytes());
    app.refuses("empty.rec --binary app", "the run was too short");
}

#[test]
fn a_build_without_linkage_names_is_warned_of() {
    let app = App(Folder::new());
    app.0.compile(&llvm_tool("clang"), "app.cpp", SOURCE, &["-O2", "-gline-tables-only"]);
    app.0.record_app();
    let messages = app.runahead("gen app.rec --binary app").succeeds().stderr;
    assert!(messages.contains("lacks the linkage names"), "{messages}");
}

#[test]
fn unsymbolized_text_is_read_as_saved_and_refused_where_it_is_wrong() {
    let app = App::recorded(&[PROFILING_FLAGS, &["-no-pie"]].concat());
    let ranges = app.runahead("export app.rec --format ranges").succeeds().stdout;
    app.0.write("saved", format!("\u{feff}{}\r\n", ranges.replace('\n', " \r\n")));
    assert_eq!(app.text("--up saved --use-offset=0"), app.text("app.rec --corrections=0"));
    app.refuses("--up saved --binary app", "--use-offset");
    app.runahead("gen app.rec --binary app --skip-symbolization").succeeds();
    assert_eq!(app.text("--up app.counts"), app.text("app.rec --corrections=0"));

    app.0.write("typo", ranges.replacen(':', ";", 1));
    app.refuses("--up typo --binary app", "typo: line 2: expected a range");
    app.0.write("short", "2\n1-2:3\n");
    app.refuses(
        "--up short --binary app",
        "line 3: expected a range, START-END:COUNT, but the file ends",
    );
    app.0.clang("app", SOURCE, &["-O1", "-g", "-no-pie"]);
    app.refuses("--up saved --use-offset=0 --binary app", "lie inside its instructions");
}
