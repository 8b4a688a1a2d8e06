//! The recorder or its worker may be killed at any moment.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use super::{Server, in_every_way, kill, wait_until};

fn pause(random: &mut fastrand::Rng) {
    std::thread::sleep(Duration::from_micros(random.u64(0..10_000)));
}

fn workers_under(process: u32) -> Vec<u32> {
    let read =
        |name: String| fs::read_to_string(format!("/proc/{process}/{name}")).unwrap_or_default();
    if read("cmdline".into()).starts_with("runahead-worker") {
        return vec![process];
    }
    let children = read(format!("task/{process}/children"));
    children.split_whitespace().flat_map(|child| workers_under(child.parse().unwrap())).collect()
}

#[test]
fn a_process_survives_the_recorders_that_attach_to_it() {
    in_every_way(|stage| {
        let mut random = fastrand::Rng::with_seed(1);
        let server = Server::start(stage.build("programs/server.c", &[]).command(&["./server"]));
        for round in 0..10 {
            let option = if round == 0 { "--verify" } else { "--overhead=1000" };
            let mut record = stage.record(&[option, "-p", &server.id.to_string()]);
            let mut recorder = record.stderr(Stdio::piped()).spawn().unwrap();
            wait_until(|| server.is_traced());
            pause(&mut random);
            wait_until(|| server.is_traced());
            recorder.kill().unwrap();
            // This also waits for all else that holds its standard error.
            assert_eq!(recorder.wait_with_output().unwrap().status.code(), None);
            wait_until(|| !server.is_traced());
        }
        assert!(server.finish().success());
    });
}

#[test]
fn a_command_survives_its_recorder() {
    in_every_way(|stage| {
        let mut random = fastrand::Rng::with_seed(2);
        stage.build("programs/server.c", &[]);
        for _ in 0..5 {
            let mut server = Server::start(stage.record(&["--overhead=1000", "./server"]));
            pause(&mut random);
            wait_until(|| server.is_traced());
            server.child.kill().unwrap();
            pause(&mut random);
            assert_eq!(server.finish().code(), None);
        }
    });
}

#[test]
fn recording_goes_on_after_workers_are_killed() {
    in_every_way(|stage| {
        let mut random = fastrand::Rng::with_seed(3);
        stage.build("programs/server.c", &[]).until_sampled(|milliseconds| {
            let server = Server::start(stage.record(&["--overhead=300", "./server"]));
            let mut killed = Vec::new();
            wait_until(|| {
                pause(&mut random);
                for worker in workers_under(server.child.id()) {
                    kill("KILL", worker);
                    killed.push(worker);
                }
                killed.len() >= 4
            });
            std::thread::sleep(Duration::from_millis(milliseconds.parse().unwrap()));
            server.finish().success()
                && stage.summary()["skipped_samples"]["worker lost"].as_u64() >= Some(1)
                && stage.count("bursts") >= 20
        });
    });
}
