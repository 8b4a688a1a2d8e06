//! The same command lines through llvm-profdata and runahead.

use std::fs;

use super::{Tools, assert_same};
use crate::support::{Run, llvm_tool};

fn with_profiles(kind: &str) -> Tools {
    let tools = Tools::new();
    tools.make_profile("a", kind, 1);
    tools.make_profile("b", kind, 2);
    tools
}

/// For listings whose ties LLVM leaves in the order of a hash table.
#[track_caller]
fn agree_in_any_order(tools: &Tools, line: &str) {
    let sorted = |text: String| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        lines.join("\n")
    };
    assert_same(&sorted(tools.ours(line)), &sorted(tools.llvm(line)), line);
}

fn check_kind(kind: &str) -> Tools {
    let tools = with_profiles(kind);
    for line in [
        "merge -sample -text a -weighted-input=3,b",
        "merge -sample -text a b -convert-sample-profile-layout=flat",
        "merge -sample -text a -function=llvm.*(run|find) -no-function=Block",
        "show -sample a -detailed-summary -topn=5",
        "show -sample a -show-format=json",
        "overlap -sample a b",
    ] {
        tools.agree(line);
    }
    agree_in_any_order(&tools, "show -sample a -hot-func-list");
    agree_in_any_order(&tools, "overlap -sample a b -value-cutoff=5000 -function=Arena");
    for flags in ["-extbinary", "-use-md5", "-compress-all-sections -gen-partial-profile"] {
        tools.exchange("a", flags);
        tools.agree("show -sample ours -show-sec-info-only");
        tools.agree("show -sample theirs -detailed-summary");
    }
    tools
}

#[test]
fn line_profiles() {
    let tools = check_kind("line");
    for flags in ["-binary", "-extbinary", "-split-layout"] {
        tools.exchange("a", flags);
        let [ours, theirs] = ["ours", "theirs"].map(|name| fs::read(tools.0.join(name)).unwrap());
        assert!(ours == theirs, "{flags}: the bytes differ");
    }
    tools.agree("merge -sample -text -split-layout a");
    let text = tools.0.read("a");
    tools.agree(&format!("show -sample theirs -function={}", text.split(':').next().unwrap()));
    tools.exchange("a", "-output-size-limit=20000");
}

#[test]
fn probe_profiles() {
    check_kind("probe");
}

#[test]
fn context_profiles() {
    let tools = check_kind("context");
    for flags in [
        "-convert-sample-profile-layout=nest",
        "-convert-sample-profile-layout=nest -generate-merged-base-profiles",
        "-sample-merge-cold-context",
        "-sample-trim-cold-context -profile-summary-cold-count=500",
        "-sample-merge-cold-context -sample-trim-cold-context -profile-summary-cold-count=500 \
         -sample-frame-depth-for-cold-context=2",
    ] {
        tools.agree(&format!("merge -sample -text a b {flags}"));
    }
}

#[test]
fn lists_of_inputs_names_and_symbols() {
    let tools = Tools::new();
    tools.0.write("a", "f:9:1\n 1: 4 g:3 h:1\n 2: g:5\n  1: 5\ng:3:3\n 1: 3\nh:1:1\n 1: 1\n");
    tools.0.write("list", "# weekly\n2,a\n\na\n");
    tools.0.write("names", "g h\n");
    tools.0.write("symbols", "z\nf\n");
    tools.agree("merge -sample -text -f list -r names");
    tools.exchange("a", "-prof-sym-list=symbols");
    tools.ours("merge ours theirs -o both");
    assert!(tools.llvm("show -sample -show-prof-sym-list both").ends_with("====\nf\nz\n"));
    tools.agree("show -sample -show-prof-sym-list both");
    tools.ours("merge both -drop-profile-symbol-list -o both");
    assert!(!tools.ours("show -sample -show-prof-sym-list both").contains("===="));
}

#[test]
fn vtables_and_flow_sensitive_discriminators() {
    let tools = Tools::new();
    tools.0.write("a", "f:9:1\n 1.257: 4 g:4\n 1.257: vtables B:1 A:3\n 1.1: 2\n 2: g:3\n  1: 3\n 2: vtables A:3\n");
    tools.agree("show -sample a");
    tools.exchange("a", "-extbinary-write-vtable-type-prof");
    tools.0.write("a", "f:9:1\n 1.257: 4 g:4\n 1.1: 2 g:1\n 1.16385: 3\n");
    tools.agree("merge -sample -text a -fs-discriminator-pass=Base");
    tools.ours("merge a -profile-isfs -o fs");
    for pass in ["Base", "Pass1", "PassLast"] {
        tools.agree(&format!("merge -sample -text fs -fs-discriminator-pass={pass}"));
        tools.agree(&format!("merge -sample -text a -profile-isfs -fs-discriminator-pass={pass}"));
    }
}

#[test]
fn an_instrumentation_profile_is_sent_to_its_tool() {
    let tools = Tools::new();
    tools.0.write("text", ":ir\nf\n7\n1\n5\n");
    tools.llvm("merge text -o indexed");
    for file in ["text", "indexed"] {
        tools.0.runahead(["show", file]).fails_with("llvm-profdata reads it");
    }
}

/// Only the compiler reads through the offset table, so only it can show a wrong one.
#[test]
fn clang_finds_a_function_through_the_offset_table() {
    let tools = Tools::new();
    tools.0.write("app.c", "int work(int n) {\n  return n * 3;\n}\n");
    tools.0.write("plain", "other:9000:9\n 1: 9000\nwork:700:700\n 1: 700\n");
    tools.0.write(
        "context",
        "[other]:9000:9\n 1: 9000\n[work]:700:700\n 1: 700\n[a:1 @ b]:5:5\n 1: 5\n",
    );
    for flags in
        ["plain", "plain -split-layout", "plain -use-md5 -compress-all-sections", "context"]
    {
        tools.ours(&format!("merge {flags} -o ours"));
        let build = "-O2 -g -S -emit-llvm -fprofile-sample-use=ours app.c -o -";
        let code = tools.0.command(llvm_tool("clang")).args(build.split(' ')).succeeds().stdout;
        assert!(code.contains("\"function_entry_count\", i64 70"), "{flags}: {code}");
    }
}
