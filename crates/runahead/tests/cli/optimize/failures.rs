use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use super::*;

/// Expects `cause`, and that an earlier result survives.
#[track_caller]
fn fails(folder: &Folder, build: &str, run: &str, cause: &str) {
    folder.write("out/result.json", "earlier");
    optimize(folder, build, "app", run).fails_with(cause);
    assert_eq!(shell(folder, "ls -A out; cat out/*"), "result.json\nearlier");
}

#[test]
fn a_failing_command_shows_its_output() {
    let folder = sources();
    fails(
        &folder,
        &format!("{} missing.c", one_line_build()),
        "./app",
        "no such file or directory: 'missing.c'",
    );
    fails(&folder, &one_line_build(), "echo $((6 * 7)) is wrong; exit 3", "42 is wrong");
}

#[test]
fn a_build_that_cannot_gain_names_the_cause() {
    let folder = sources();
    optimize(&folder, &one_line_build(), ".", "./app").fails_with("made no file .");
    fails(&folder, "touch app", "./app", "ran neither clang nor GCC");
    fails(&folder, &one_line_build().replace("-O2", ""), "./app", "without optimization");
    let elsewhere = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done";
    fails(&folder, &one_line_build(), elsewhere, "in no file that the build linked");
}

#[test]
fn a_profile_that_is_not_applied_is_a_failure() {
    let folder = sources();
    let build = format!("{0} -O0 -c work.c && {0} -O2 main.c work.o -o app", clang());
    fails(&folder, &build, "./app", "Some files are compiled without optimization");
}

#[test]
fn changed_output_is_a_failure() {
    fails(&sources(), &one_line_build(), "./app; cksum app", "changes the output");
}

#[test]
fn runs_never_overlap_unless_the_user_allows_it() {
    let folder = sources();
    let run = "./app && mkdir lock && ./app && rmdir lock";
    let result = proven(&folder, &mut optimize(&folder, &one_line_build(), "app", run));
    assert_eq!(result["timing"]["method"], "wall time, in turn");
    let result = proven(
        &folder,
        optimize(&folder, &one_line_build(), "app", "'./app' >&2").arg("--side-by-side"),
    );
    assert_eq!(result["timing"]["method"], "CPU time, side by side on one core");
}

#[test]
fn after_an_interruption_make_redoes_what_had_our_flags() {
    let folder = sources();
    folder.write(
        "Makefile",
        format!("CC = {}\nCFLAGS = -O2\napp: main.o work.o\n\t$(CC) $^ -o $@\n", clang()),
    );
    shell(&folder, "make && cp app before && mkfifo started");
    let mut command = optimize(&folder, "make", "app", "echo > started; exec sleep 600");
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(std::fs::File::open(folder.join("started")).unwrap())
        .read_line(&mut String::new())
        .unwrap();
    shell(&folder, &format!("kill -INT {}", child.id()));
    let status = child.wait().unwrap();
    assert_eq!((status.code(), status.signal()), (Some(130), None));
    assert_eq!(shell(&folder, "make -s && cmp app before && ls -A out"), "");
}
