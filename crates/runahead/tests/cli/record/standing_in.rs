//! Towards the shell and the terminal, the recorder acts as its command would.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use super::{RECORDING, RUNAHEAD, in_every_way, kill};
use crate::support::Run;

/// Starts a command in a group of its own, and waits for its first line.
fn start(mut command: Command) -> Child {
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

#[test]
fn the_status_or_the_fatal_signal_is_handed_on() {
    in_every_way(|stage| {
        let status = |script| stage.record(&["sh", "-c", script]).finishes().status;
        assert_eq!(status("exit 42").code(), Some(42));
        assert_eq!(status("kill -KILL $$").signal(), Some(9));
        assert_eq!(status("ulimit -c 0; kill -SEGV $$").signal(), Some(11));
        assert_eq!(status("kill -PIPE $$").signal(), Some(13));
    });
}

#[test]
fn a_signal_for_the_recorder_or_its_group_reaches_the_command() {
    in_every_way(|stage| {
        for (name, number) in [("HUP", 1), ("USR1", 10), ("ALRM", 14), ("TERM", 15), ("40", 40)] {
            let script = format!("trap 'exit {number}' {name}; echo; read line");
            let mut child = start(stage.record(&["sh", "-c", &script]));
            let _input = child.stdin.take();
            kill(name, child.id());
            assert_eq!(child.wait().unwrap().code(), Some(number));
        }
        // It moves to a group of its own.
        let mut child = start(stage.record(&["timeout", "100", "sh", "-c", "echo; read line"]));
        let _input = child.stdin.take();
        kill("TERM", format!("-{}", child.id()));
        assert_ne!(child.wait().unwrap().code(), Some(124));
    });
}

#[test]
fn a_job_on_a_terminal_is_stopped_continued_and_interrupted() {
    in_every_way(|stage| {
        std::fs::copy(RUNAHEAD, stage.folder.join("runahead")).unwrap();
        stage.build("programs/terminal.c", &[]).until_sampled(|milliseconds| {
            let words = ["./terminal", "./runahead", "record", "--overhead=300", "./terminal"];
            stage.command(&words).env("MILLISECONDS", milliseconds).succeeds();
            stage.folder.join(RECORDING).exists()
        });
    });
}

#[test]
fn the_command_inherits_what_it_would_alone() {
    in_every_way(|stage| {
        let show = "grep -E 'THP|NoNewPrivs|Cpus_allowed' /proc/self/status; \
            ls /proc/self/fd; nice; cat /proc/self/limits; env; exit 3";
        let run = |words: &[&str]| {
            let mut shell = stage.folder.command("/bin/sh");
            let script =
                "exec 7</dev/null; exec env --ignore-signal=HUP,PIPE --block-signal=USR2 \"$@\"";
            shell.args(["-c", script, "sh", "./confine"]).args(&stage.limits).args(words);
            let finished =
                shell.args(["/usr/bin/env", "--list-signal-handling", "sh", "-c", show]).finishes();
            let signals = finished.stderr.lines().filter(|line| !line.starts_with("runahead"));
            let signals: String = signals.collect();
            (signals + &finished.stdout, finished.status.code())
        };
        let alone = run(&[]);
        assert!(["\n7\n", "USR2", "PIPE"].iter().all(|text| alone.0.contains(text)), "{alone:?}");
        assert_eq!(run(&[RUNAHEAD, "record"]), alone);
    });
}

#[test]
fn a_pipe_ends_when_the_command_closes_it() {
    in_every_way(|stage| {
        let mut child = start(stage.record(&["sh", "-c", "echo; exec >&-; read line; exit 3"]));
        assert_eq!(child.stdout.take().unwrap().read(&mut [0]).unwrap(), 0);
        assert_eq!(child.wait().unwrap().code(), Some(3));
    });
}
