//! Where runahead does more than llvm-profdata.

use super::Tools;
use crate::support::Run;

const NESTED: &str = "main:9:1\n 1: 4 _ZN2ns4stepEi:4\n 2: _ZN2ns4leafEv:3\n  1: 3\n 3: _ZN2ns4stepEi:2\n  1: 2\n\
                      _ZN2ns4stepEi:4:4\n 1: 4\n";

fn headers(shown: &str) -> Vec<&str> {
    shown.lines().filter_map(|line| line.strip_prefix("Function: ")?.split(": ").next()).collect()
}

#[test]
fn a_function_is_found_inlined_demangled_or_hashed() {
    let tools = Tools::new();
    tools.0.write("text", NESTED);
    tools.ours("merge text -o extensible");
    tools.ours("merge text -use-md5 -o hashed");
    for file in ["text", "extensible"] {
        let show = |flags| tools.ours(&format!("show {file} --function {flags}"));
        assert_eq!(headers(&show("ns::step(int)")), ["_ZN2ns4stepEi"]);
        assert_eq!(headers(&show("ns::leaf")), ["main:2 @ _ZN2ns4leafEv"]);
        assert_eq!(
            headers(&show("_ZN2ns4stepEi --inlined")),
            ["_ZN2ns4stepEi", "main:3 @ _ZN2ns4stepEi"]
        );
        tools.0.runahead(["show", file, "--function=absent"]).fails_with("no samples of `absent`");
    }
    assert_eq!(headers(&tools.ours("show hashed --function=main")), ["15822663052811949562"]);
    assert_eq!(tools.ours("merge -text text --function=ns::step"), "_ZN2ns4stepEi:4:4\n 1: 4\n");
    tools.0.runahead(["merge", "-text", "text", "--function=absent"]).fails_with("absent");
    tools.0.runahead(["overlap", "text", "text", "--function=absent"]).fails_with("absent");
}

#[test]
fn a_function_is_found_in_each_of_its_contexts() {
    let tools = Tools::new();
    tools.0.write("text", "[a:1 @ f]:3:1\n 1: 3\n[f]:2:1\n 1: 2\n[f:1 @ g]:1:1\n 1: 1\n");
    tools.ours("merge text -o extensible");
    for file in ["text", "extensible"] {
        assert_eq!(headers(&tools.ours(&format!("show {file} -function=f"))), ["a:1 @ f", "f"]);
        let shown = tools.0.runahead(["show", file, "-function=[f:1 @ g]"]).succeeds().stdout;
        assert_eq!(headers(&shown), ["f:1 @ g"]);
    }
}

#[test]
fn hashed_and_plain_names_merge_at_every_depth() {
    let tools = Tools::new();
    tools.0.write("plain", NESTED);
    tools.ours("merge plain -use-md5 -o hashed");
    tools.ours("merge hashed -text -o decimal");
    let doubled = tools.ours("merge -text plain plain");
    for inputs in ["plain hashed", "hashed plain", "decimal plain"] {
        assert_eq!(tools.ours(&format!("merge -text {inputs}")), doubled);
    }
    assert!(tools.ours("overlap plain hashed").contains("sample overlap: 100.000%"));
}

#[test]
fn a_checksum_conflict_keeps_the_larger_version_and_says_so() {
    let tools = Tools::new();
    let version =
        |count, checksum| format!("f:{count}:0\n 1: {count}\n !CFGChecksum: {checksum}\n");
    tools.0.write("old", version(6, 111));
    tools.0.write("new", version(10, 222));
    for (inputs, expected) in [
        ("old new", version(10, 222)),
        ("new old", version(10, 222)),
        ("old new old", version(12, 111)),
    ] {
        let merged = tools.0.runahead(["merge", "-text"]).args(inputs.split(' ')).succeeds();
        assert_eq!(merged.stdout, expected);
        assert!(merged.stderr.contains("f differs between builds"));
    }
    let caller = |count, checksum| {
        format!("g:{count}:0\n 1: f:{count}\n  !CFGChecksum: {checksum}\n !CFGChecksum: 5\n")
    };
    tools.0.write("old", caller(6, 111));
    tools.0.write("new", caller(10, 222));
    let merged = tools.0.runahead(["merge", "-text", "old", "new"]).succeeds();
    assert!(
        merged.stdout.contains("f:10\n  !CFGChecksum: 222") && merged.stderr.contains("f in g")
    );
}

#[test]
fn different_kinds_are_not_mixed() {
    let tools = Tools::new();
    tools.0.write("line", "f:1:1\n 1: 1\n");
    tools.0.write("context", "[f]:1:1\n 1: 1\n");
    tools.0.write("probe", "f:1:1\n 1: 1\n !CFGChecksum: 1\n");
    for command in ["merge", "overlap"] {
        for other in ["context", "probe"] {
            tools.0.runahead([command, "line", other]).fails_with("cannot be mixed");
        }
    }
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let tools = Tools::new();
    tools.0.write("a", "f\x1b[2J:1:1\n 1: 1 g\u{9b}:1\n");
    for line in ["show a -hot-func-list", "show a -json", "overlap a a -value-cutoff=0"] {
        assert!(!tools.ours(line).contains(['\x1b', '\u{9b}']), "{line}");
    }
}
