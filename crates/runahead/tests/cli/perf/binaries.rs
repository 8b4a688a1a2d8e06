//! Binaries as they ship.

use super::{Project, functions};
use crate::support::Run;

const CLANG: &str = "clang-@ -g -fdebug-info-for-profiling";

impl Project {
    /// llvm-profgen is given addresses as they were linked, since it cannot map all layouts.
    #[track_caller]
    fn agrees_with_peer(&self) -> String {
        let storage = runahead_binary::Storage::default();
        let binary = runahead_binary::Binary::open(&storage, &self.0.join("app")).unwrap();
        let line = |sample: runahead_fixtures::Sample| {
            let branches =
                sample.branches.iter().map(|[from, to]| format!(" {from:#x}/{to:#x}/P/-/-/0 "));
            format!("{:16x}{}\n", sample.stack[0], String::from_iter(branches))
        };
        self.0.write("linked.txt", String::from_iter(super::walk(&binary).map(line)));
        let text = self.text("app.data --binary app");
        assert_eq!(text, self.peer_text("--perfscript linked.txt --binary app"));
        assert!(functions(&text).contains(&"work") && text.contains(": mix"), "{text}");
        text
    }
}

#[test]
fn every_linkers_layout_maps() {
    for linker in ["bfd", "gold", "lld", "mold"] {
        for kind in ["-pie", "-no-pie"] {
            Project::built(&format!("{CLANG} -fuse-ld={linker} {kind}")).agrees_with_peer();
        }
    }
}

#[test]
fn code_may_lie_in_several_segments() {
    let flags = "-no-pie -fuse-ld=lld -Wl,-z,keep-text-section-prefix,--section-start=.text.unlikely=0x900000";
    let project = Project::built(&format!("{CLANG} {flags}"));
    assert_eq!(project.run("readelf -lW app").stdout.matches(" R E ").count(), 2);
    assert!(functions(&project.agrees_with_peer()).contains(&"rare"));
}

#[test]
fn aarch64_is_read_on_any_machine() {
    let flags = "--target=aarch64-linux-gnu -mbranch-protection=standard -nostdlib -fuse-ld=lld -Wl,-e,main";
    for kind in ["-static", "-pie -Wl,-z,max-page-size=65536,-z,separate-code"] {
        assert!(
            Project::built(&format!("{CLANG} {flags} {kind}"))
                .agrees_with_peer()
                .contains(" often:")
        );
    }
}

#[test]
fn link_time_optimization_and_cold_parts_keep_their_functions() {
    for compiler in [
        &format!("{CLANG} -fuse-ld=lld -flto"),
        &format!("{CLANG} -fuse-ld=lld -flto=thin"),
        "gcc -g -flto",
    ] {
        Project::built(compiler).agrees_with_peer();
    }
    let project = Project::built("gcc -g");
    assert!(project.run("nm app").stdout.contains("work.cold"));
    let text = project.agrees_with_peer();
    assert!(text.contains(" rare:") && !text.contains(".cold"), "{text}");
}

#[test]
fn the_form_of_the_debug_info_changes_nothing() {
    let gcc = ["-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf64", "-gz=zlib", "-gz=zlib-gnu"];
    let clang = ["-gdwarf-4", "-Wl,--compress-debug-sections=zstd", "-gsplit-dwarf=single"];
    for (compiler, forms) in [("gcc -g", &gcc[..]), (CLANG, &clang)] {
        let expected = Project::built(compiler).text("app.data");
        let project = Project::new();
        project.run(&format!("{compiler} -O2 -c main.c"));
        for form in forms.iter().chain(&["-gsplit-dwarf", "-gsplit-dwarf -gdwarf-4"]) {
            // The other file stays in DWARF 5.
            project.run(&format!(
                "{compiler} {form} -O2 -c work.c; {compiler} {form} main.o work.o -o app"
            ));
            project.simulate("app");
            assert_eq!(project.text("app.data"), expected, "{compiler} {form}");
        }
    }
}

#[test]
fn split_units_are_found_in_packages_and_moved_folders() {
    for version in [4, 5] {
        let project = Project::built(&format!("{CLANG} -gsplit-dwarf -gdwarf-{version}"));
        let expected = project.text("app.data");
        project.run("llvm-dwp-@ -e app -o package; mkdir moved; mv *work.dwo moved");
        let partial = project.run("runahead gen app.data").stderr;
        assert!(partial.contains("(1 in all)") && partial.contains("work.dwo"), "{partial}");
        project.run("mv *.dwo moved");
        project.shell("runahead gen app.data --binary app").fails_with("--dwp");
        assert_eq!(project.text("app.data --debug-file-directory moved"), expected);
        assert_eq!(project.text("app.data --binary app --dwp package"), expected);
        project.run("mv package app.dwp");
        assert_eq!(project.text("app.data"), expected);
    }
}

#[test]
fn separate_debug_files_are_found_and_checked() {
    for id in ["0x0123456789", "none"] {
        let project = Project::built(&format!("gcc -g -Wl,--build-id={id}"));
        let expected = project.text("app.data");
        project.run(
            "mkdir .debug; objcopy --only-keep-debug --compress-debug-sections app .debug/app.dbg",
        );
        project.run("objcopy --strip-all --add-gnu-debuglink=.debug/app.dbg app");
        assert_eq!(project.text("app.data"), expected);
        project
            .run("mkdir -p root/.build-id/01; mv .debug/app.dbg root/.build-id/01/23456789.debug");
        project.run("gcc -g -O1 main.c work.c -o .debug/app.dbg");
        project.shell("runahead gen app.data --binary app").fails_with("no debug info");
        if id != "none" {
            assert_eq!(project.text("app.data --debug-file-directory root"), expected);
        }
    }
}

#[test]
fn what_dwz_moved_to_a_shared_file_is_followed() {
    for form in ["", "--dwarf-5"] {
        let project = Project::built("gcc -g");
        let expected = project.text("app.data");
        project.run(&format!("cp app twin; dwz {form} -m shared.debug app twin"));
        assert_eq!(project.text("app.data"), expected);
        project.run("mv shared.debug gone");
        project.shell("runahead gen app.data --binary app").fails_with("shared.debug");
    }
}

#[test]
fn folded_functions_get_one_name_and_a_warning() {
    for linker in ["gold", "lld", "mold"] {
        let project = Project::new();
        project.run("sed -i 's/>> 1;/+ 1;/; s/static word/word/' work.c");
        project.run(&format!(
            "{CLANG} -O2 -ffunction-sections -fuse-ld={linker} -Wl,--icf=all main.c work.c -o app"
        ));
        project.simulate("app");
        let made = project.run("runahead gen app.data --format text -o -");
        assert_eq!(made.stderr.matches("the wrong one (1 in all)").count(), 1, "{}", made.stderr);
        assert!(made.stdout.contains("often") != made.stdout.contains("seldom"), "{}", made.stdout);
        assert_eq!(made.stdout, project.text("app.data"));
    }
}

#[test]
fn different_functions_of_one_name_are_reported() {
    let project = Project::new();
    project.run("echo >> main.c; echo '__attribute__((used)) static word often(word x) { return x ? work(x, 1) + 1 : 0; }' >> main.c");
    project.run(&format!("{CLANG} -O2 main.c work.c -o app"));
    project.simulate("app");
    let warnings = project.run("runahead gen app.data").stderr;
    assert!(
        warnings.contains("named often, and their counts are added up (1 in all)"),
        "{warnings}"
    );
}
