use super::*;

/// Builds with what `flags` prints, and returns the compiler's remarks.
fn build(folder: &Folder, options: &[&str], sources: &str) -> String {
    let flags = folder.runahead(["flags", "--compiler", &clang()]).args(options).succeeds().stdout;
    shell(
        folder,
        &format!(
            "{} -O2 {} -Rpass-analysis=sample-profile {sources} -o app 2>&1",
            clang(),
            flags.trim()
        ),
    )
}

fn profiled(options: &[&str]) -> Folder {
    let folder = sources();
    record(&folder, options);
    folder
}

/// Builds for profiling, and writes `app.prof`.
fn record(folder: &Folder, options: &[&str]) {
    build(folder, options, "main.c work.c");
    folder.runahead(["record", "--overhead=300", "-o", "app.rec", "--", "./app"]).succeeds();
    folder.runahead(["gen", "app.rec", "--binary=app", "-o", "app.prof"]).succeeds();
}

fn check(folder: &Folder) -> Command {
    folder.runahead(["check", "app.prof", "--binary=app"])
}

#[test]
fn the_compiler_is_found_among_the_words_of_cc() {
    let folder = Folder::new();
    let named = folder.runahead(["flags", "--compiler=gcc"]).succeeds().stdout;
    let mut from_cc = folder.runahead(["flags"]);
    assert_eq!(from_cc.env("CC", "ccache gcc -isystem include").succeeds().stdout, named);
}

#[test]
fn check_tells_moved_lines_from_lost_functions() {
    let folder = profiled(&[]);
    assert_eq!(check(&folder).args(["--json", "--min=100"]).succeeds().json()["in_place"], 1.0);
    folder.runahead(["check", "app.rec", "--binary=app"]).fails_with("`runahead gen`");

    folder.write("work.c", WORK.replace("  unsigned sum = 1;", "\n\n\n  unsigned sum = 1;"));
    build(&folder, &[], "main.c work.c");
    let fit = check(&folder).arg("--json").succeeds().json();
    assert!(fit["moved"].as_f64().unwrap() > 0.3, "{fit:#}");
    assert!(build(&folder, &["--use=app.prof"], "main.c ./work.c").contains("work.c:17:"));

    folder.write("work.c", WORK.replace("mix", "blend"));
    build(&folder, &[], "main.c work.c");
    let listed = check(&folder).arg("--min=95").fails_with("less than 95%").stdout;
    assert!(listed.contains("not in this build     mix"), "{listed}");
}

#[test]
fn check_looks_for_each_function_in_every_binary() {
    let folder = profiled(&[]);
    build(&folder, &[], "-shared -fPIC work.c");
    shell(&folder, "mv app libwork.so");
    build(&folder, &[], "main.c ./libwork.so");
    check(&folder).fails_with("each library");
    check(&folder).args(["--binary=libwork.so", "--min=95"]).succeeds();
}

#[test]
fn the_flags_follow_a_probe_profile_and_check_names_each_mismatch() {
    let folder = profiled(&["--probes"]);
    assert!(build(&folder, &["--use=app.prof"], "main.c work.c").contains("ProbeId"));
    check(&folder).arg("--min=100").succeeds();
    folder
        .runahead(["flags", "--compiler=gcc", "--use=app.prof"])
        .fails_with("cannot read app.prof");

    build(&folder, &["--probes"], "main.c ./work.c");
    check(&folder).arg("--min=99").fails_with("paths are spelled differently");
    folder.write(
        "work.c",
        WORK.replace("  return sum;", "  if (sum == 9)\n    other(0);\n  return sum;"),
    );
    build(&folder, &["--probes"], "main.c work.c");
    assert!(check(&folder).arg("--min=0").succeeds().stdout.contains("control flow changed  work"));
    build(&folder, &[], "main.c work.c");
    check(&folder).fails_with("keyed by pseudo-probes");
}

#[test]
fn the_profile_overrules_a_wrong_hint() {
    let folder = sources();
    folder.write("work.c", WORK.replace("(sum % 5 == 0)", "(__builtin_expect(sum % 5 == 0, 1))"));
    record(&folder, &[]);
    build(&folder, &["--use=app.prof"], "-S -emit-llvm work.c");
    let code = folder.read("app");
    assert!(code.contains("branch_weights") && !code.contains("\"expected\""), "{code}");
}
