//! The runtime in each kind of program.

use super::{Lab, OLD_LLVM, PROFILE, source};
use crate::support::{LLVM_VERSION, Run, tool};

#[test]
fn each_linker_and_interface_gives_the_same_contexts() {
    let contexts = |llvm, flags: &[&str]| {
        let lab = Lab::new(llvm);
        lab.runahead(&format!("ctx runtime --llvm {llvm}.1.0 -o runtime.o")).succeeds();
        lab.clang("sorting.c", &["root"]).args(flags).args(["-o", "app"]).succeeds();
        lab.app("").succeeds();
        let mut entries = lab.entries();
        entries.retain(|path, _| path.starts_with("root") && !path.contains('?'));
        entries
    };
    let usual = contexts(LLVM_VERSION, &["runtime.a"]);
    assert_eq!([usual["root"], usual["root/twice"], usual["root/odd"]], [1000, 16000, 4000]);
    assert_eq!(contexts(OLD_LLVM, &["runtime.a"]), usual);
    assert_eq!(contexts(LLVM_VERSION, &["runtime.o", "-static"]), usual);
    assert_eq!(contexts(LLVM_VERSION, &["runtime.a", "-fuse-ld=lld", "-Wl,--gc-sections"]), usual);
}

#[test]
fn a_runtime_for_the_other_interface_stops_the_program_with_a_message() {
    for (compiler, runtime) in [(LLVM_VERSION, OLD_LLVM), (OLD_LLVM, LLVM_VERSION)] {
        let lab = Lab { llvm: compiler, ..Lab::new(runtime) };
        lab.build("sorting.c", &["root"]);
        let finished = lab.app("").fails_with(&format!("ctx runtime --llvm {compiler}"));
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn a_library_shares_one_file_with_its_host_and_outlasts_dlclose() {
    let lab = Lab::new(LLVM_VERSION);
    let shared = ["-fPIC", "-shared", "runtime.a", "-o", "library.so"];
    lab.clang("library.c", &["library_root"]).args(shared).succeeds();
    for roots in [&[][..], &["root"]] {
        lab.build("host.c", roots);
        lab.app("").succeeds();
        let entries = lab.entries_in(&format!("{PROFILE} --binary library.so"));
        assert_eq!(entries["library_root/leaf"], 10, "{entries:?}");
    }
    assert_eq!(lab.entries()["root"], 2);
}

#[test]
fn the_program_may_bring_its_own_instrumented_malloc_and_memset() {
    let lab = Lab::with("own_malloc.c", &["root"]);
    lab.app("").succeeds();
    assert_eq!(lab.entries()["root/?/malloc"], 2);
}

#[test]
fn it_links_beside_the_standard_library_of_rust() {
    let lab = Lab::new(LLVM_VERSION);
    (lab.folder.command(tool("rustc")).arg(source("rust.rs")))
        .args(["-O", "-Cllvm-args=-profile-context-root=root", "-Clink-arg=runtime.a", "-o", "app"])
        .succeeds();
    assert_eq!(lab.app("").succeeds().stdout, "1\n");
    assert_eq!(lab.entries()["root/leaf"], 10);
}
