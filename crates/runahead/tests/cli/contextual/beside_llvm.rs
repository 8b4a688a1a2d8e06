//! LLVM's runtime, writer, utility and compiler as judges.

use std::fs;

use super::{Lab, PROFILE, source};
use crate::support::{LLVM_VERSION, Run, llvm_tool};

fn llvm_yaml(lab: &Lab, file: &str) -> String {
    let mut command = lab.folder.command(llvm_tool("llvm-ctxprof-util"));
    command.args(["toYAML", "--input", file]).succeeds().stdout
}

#[test]
fn the_counts_are_those_of_compiler_rt_in_our_file_and_through_llvms_writer() {
    let lab = Lab::new(LLVM_VERSION);
    let run =
        |tool, args: &[&str]| lab.folder.command(llvm_tool(tool)).args(args).succeeds().stdout;
    let config = run("llvm-config", &["--cxxflags", "--ldflags", "--libs"]);
    let llvm: Vec<_> = config.split_whitespace().collect();
    let compiler_rt = run("clang", &["-print-file-name=libclang_rt.ctx_profile-x86_64.a"]);
    run("clang++", &[&["-c", source("dump.cpp").to_str().unwrap()], &llvm[..]].concat());
    lab.clang("sorting.c", &["root"]).arg("-c").succeeds();
    for (runtime, file) in
        [(compiler_rt.trim(), "theirs.ctxprof"), ("runtime.a", "fetched.ctxprof")]
    {
        run("clang++", &[&["sorting.o", "dump.o", runtime, "-o", "app"], &llvm[..]].concat());
        lab.app("").env("DUMP_FILE", file).succeeds();
    }
    let theirs = llvm_yaml(&lab, "theirs.ctxprof");
    assert!(theirs.contains("Unhandled:") && theirs.contains("FlatProfiles:"), "{theirs}");
    for file in ["theirs.ctxprof", "fetched.ctxprof", PROFILE] {
        assert_eq!(llvm_yaml(&lab, file), theirs, "{file}");
        assert_eq!(lab.runahead(&format!("ctx toYAML -input={file}")).succeeds().stdout, theirs);
    }
}

#[test]
fn thin_lto_takes_its_weights_from_our_file() {
    let lab = Lab::with("sorting.c", &["root"]);
    let printed = lab.app("").succeeds().stdout;
    let flag = format!("-use-ctx-profile={PROFILE}");
    lab.clang("sorting.c", &[]).args(["-flto=thin", "-c", "-mllvm", &flag]).succeeds();
    (lab.folder.command(llvm_tool("clang")))
        .args(["-O2", "-flto=thin", "-fuse-ld=lld", "sorting.o", "-o", "app", "-Wl,--save-temps"])
        .arg(format!("-Wl,-mllvm,{flag}"))
        .succeeds();
    assert_eq!(lab.app("").succeeds().stdout, printed);

    let files = fs::read_dir(lab.folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let optimized = files.filter(|path| path.to_string_lossy().ends_with(".4.opt.bc"));
    let code = lab
        .folder
        .command(llvm_tool("llvm-dis"))
        .arg(optimized.max().unwrap())
        .args(["-o", "-"])
        .succeeds()
        .stdout;
    // One call in ten takes the root's last branch. LLVM multiplies by the root's 1000 entries.
    let weights = ["i32 100000, i32 900000}", "i32 900000, i32 100000}"];
    assert!(weights.iter().any(|weights| code.contains(weights)), "{code}");
}
