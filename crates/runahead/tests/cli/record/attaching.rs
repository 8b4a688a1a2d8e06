//! `-p`, and the reasons that it can be refused.

use std::process::Stdio;

use super::{RECORDING, Server, Stage, in_every_way, is_root, kill, status_field, wait_until};
use crate::support::{Run, tool};

fn server(stage: &Stage, words: &[&str]) -> Server {
    stage.build("programs/server.c", &[]);
    Server::start(stage.command(&[&["./server"], words].concat()))
}

#[test]
fn a_process_is_left_untraced_and_running() {
    in_every_way(|stage| {
        let server = server(stage, &[]);
        let id = server.id.to_string();
        stage.until_sampled(|milliseconds| {
            let seconds = format!("{milliseconds}e-3");
            stage.record(&["--overhead=30", "--duration", &seconds, "-p", &id]).finishes();
            assert!(!server.is_traced());
            stage.time_in("work") > 0.0
        });
        assert!(server.finish().success());
    });
}

#[test]
fn an_interrupt_writes_the_recording_and_spares_the_process() {
    in_every_way(|stage| {
        let server = server(stage, &[]);
        stage.until_sampled(|milliseconds| {
            let mut record = stage.record(&["--overhead=300", "-p", &server.id.to_string()]);
            let mut recorder = record.stderr(Stdio::null()).spawn().unwrap();
            wait_until(|| server.is_traced());
            std::thread::sleep(std::time::Duration::from_millis(milliseconds.parse().unwrap()));
            kill("INT", recorder.id());
            let is_written = recorder.wait().unwrap().success();
            assert_eq!(is_written, stage.folder.join(RECORDING).exists());
            is_written
        });
        assert!(!server.is_traced() && server.finish().success());
    });
}

#[test]
fn a_stopped_process_stays_stopped() {
    in_every_way(|stage| {
        let server = server(stage, &[]);
        let (id, is_stopped) =
            (server.id.to_string(), || status_field(server.id, "State").starts_with('T'));
        kill("STOP", &id);
        wait_until(is_stopped);
        stage.record(&["--duration=0.05", "-p", &id]).fails_with("nothing was recorded");
        wait_until(is_stopped);
        kill("KILL", &id);
    });
}

#[test]
fn the_end_of_the_process_ends_the_recording() {
    in_every_way(|stage| {
        let server = server(stage, &[]);
        let id = server.id.to_string();
        let mut recorder =
            stage.record(&["--overhead=30", "-p", &id]).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| server.is_traced());
        kill("TERM", &id);
        assert!(recorder.wait().unwrap().code().is_some());
    });
}

#[test]
fn a_refusal_names_its_cause_and_the_fix() {
    let stage = Stage::new(if is_root() { &["--nobody"] } else { &[] });
    let refused = |stage: &Stage, server: &Server, cause: &str, fix: &str| {
        let words = ["--duration=0.1", "-p", &server.id.to_string()];
        assert!(stage.record(&words).fails_with(cause).stderr.contains(fix));
    };
    stage.record(&["-p", "4194305"]).fails_with("there is no process 4194305; check");
    refused(&stage, &server(&stage, &["undumpable"]), "undumpable", "CAP_SYS_PTRACE");

    let (ours, filtered) = (server(&stage, &[]), Stage::new(&["--no-ptrace"]));
    refused(&filtered, &ours, "seccomp filter refuses ptrace", "--cap-add SYS_PTRACE");
    filtered.record(&["touch", "started"]).fails_with("seccomp");
    assert!(!filtered.folder.join("started").exists());

    let strace = tool("strace").display().to_string();
    let traced = Server::start(stage.command(&[&strace, "-e", "trace=none", "./server"]));
    refused(&stage, &traced, &format!("traced by process {}", traced.child.id()), "end that");

    // Only root can start a process as another user.
    if is_root() {
        refused(&stage, &server(&filtered, &[]), "belongs to user 0", "record as that user");
    }
}
