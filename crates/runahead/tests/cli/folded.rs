//! How `export --format folded` names frames, on a recording whose counts are known.

use std::fs;

use runahead_binary::{Binary, Storage};
use runahead_recording::{ContextId, Frame, Location, Module, Range, Recording};

use crate::support::{Folder, Run, llvm_tool, tool};

const SOURCE: &str = r#"
    namespace app {
    __attribute__((noinline)) void leaf(int) { __asm__ volatile("nop; nop"); }
    __attribute__((always_inline)) inline void inlined(int x) { leaf(x); __asm__ volatile("nop"); }
    }
    int main(int count, char **) { app::inlined(count); }"#;

/// Builds `app`, and writes `app.rec`, in which `main` calls `leaf` ten times.
fn recorded() -> Folder {
    let folder = Folder::new();
    let path = folder.compile(&llvm_tool("clang++"), "app.cpp", SOURCE, &["-O2", "-g"]);
    let storage = Storage::default();
    let binary = Binary::open(&storage, &path).unwrap();
    let mut recording = Recording::default();
    let module = recording.modules.intern(Module { identity: binary.identity(), path });
    let code = |name: &[u8]| {
        let symbol = binary.symbols().related_to(name).next().unwrap();
        binary.code().within(symbol.span).collect::<Vec<_>>()
    };
    let at = |address| Location { module, offset: binary.layout().offset_of(address).unwrap() };
    let call = code(b"main").into_iter().find(|instruction| instruction.flow.is_call()).unwrap();
    let frame = Frame { after_call: at(call.end()), tail_call: false };
    let called = recording.contexts.child(ContextId::ROOT, frame);
    let leaf: Vec<_> = code(b"_ZN3app4leafEi").iter().map(|i| at(i.address)).collect();
    recording.ranges.add(called, Range { module, first: leaf[0].offset, last: leaf[2].offset }, 10);
    recording.time.add(called, leaf[0], 300);
    recording.time.add(called, leaf[1], 400);
    recording.time.add(ContextId::TRUNCATED, leaf[1], 5);
    folder.write("app.rec", recording.to_bytes());
    folder
}

fn export(folder: &Folder, options: &[&str]) -> std::process::Command {
    folder.runahead([&["export", "app.rec", "--format", "folded"], options].concat())
}

#[test]
fn frames_are_demangled_and_include_inlined_calls() {
    let folder = recorded();
    let by_time = export(&folder, &[]).succeeds().stdout;
    assert_eq!(by_time, "main;app::inlined;app::leaf 700\n[truncated];app::leaf 5\n");
    let by_instructions = export(&folder, &["--weight", "instructions"]).succeeds().stdout;
    assert_eq!(by_instructions, "main;app::inlined;app::leaf 30\n");
}

#[test]
fn a_function_with_no_symbol_is_still_one_frame() {
    let folder = recorded();
    folder.command(tool("strip")).arg("app").succeeds();
    let text = export(&folder, &[]).succeeds().stdout;
    let first = text.lines().next().unwrap();
    assert!(first.matches("app+0x").count() == 2 && first.ends_with(" 700"), "{text}");
}

#[test]
fn names_come_only_from_the_recorded_build() {
    let folder = recorded();
    fs::rename(folder.join("app"), folder.join("kept")).unwrap();
    folder.gcc("app", "int main(void) {}", &[]);
    let nameless = export(&folder, &[]).succeeds();
    assert!(nameless.stderr.contains("gone or rebuilt") && nameless.stdout.starts_with("app+0x"));
    export(&folder, &["--binary", "app"]).fails_with("is not in the recording");
    assert!(export(&folder, &["--binary", "kept"]).succeeds().stdout.starts_with("main;"));
}

#[test]
fn an_empty_recording_is_refused() {
    let folder = Folder::new();
    folder.write("app.rec", Recording::default().to_bytes());
    export(&folder, &["-o", "out"]).fails_with("recording");
    assert!(!folder.join("out").exists());
}
