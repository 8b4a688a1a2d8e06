//! A recorder that is killed harms neither the service nor its own files.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use super::{Running, eventually, files_in, open, service};
use crate::support::Folder;

fn answer(question: u64) -> u64 {
    let next = |&n: &u64| (n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let steps = |n| std::iter::successors(Some(n), next).count() as u64 - 1;
    (question + 1..=question + 2000).map(steps).sum()
}

#[test]
fn two_hundred_kills_at_random_moments() {
    let folder = Folder::new();
    let mut command = Command::new(service(&folder, "app", "work"));
    let mut service = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
    let (mut questions, answers) = (service.0.stdin.take().unwrap(), service.0.stdout.take());
    let (answered, is_done) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(false)));
    let client = thread::spawn({
        let (answered, is_done) = (Arc::clone(&answered), Arc::clone(&is_done));
        let expected: Vec<_> = (0..8).map(answer).collect();
        let mut answers = BufReader::new(answers.unwrap()).lines();
        move || {
            while !is_done.load(Relaxed) {
                questions.write_all(b"0 1 2 3 4 5 6 7\n").unwrap();
                for expected in &expected {
                    assert_eq!(answers.next().unwrap().unwrap(), expected.to_string());
                }
                answered.fetch_add(1, Relaxed);
            }
        }
    });

    let (recordings, mut random) = (folder.join("recordings"), fastrand::Rng::with_seed(1));
    for kill in 0..200 {
        let files = files_in(&recordings).len();
        let args = ["record", "--overhead=1000", "--interval=0.01", "-p", &service.id()];
        let mut recorder = Running::start(folder.runahead(args).stderr(Stdio::piped()));
        let mut messages = recorder.0.stderr.take().unwrap();
        // The others meet its start.
        if kill % 10 != 0 {
            eventually("a file came", || files_in(&recordings).len() > files);
        }
        thread::sleep(Duration::from_micros(random.u64(..15_000)));
        drop(recorder);
        // Its fork holds the pipe until it has let go of the service.
        std::io::copy(&mut messages, &mut std::io::sink()).unwrap();

        let before = answered.load(Relaxed);
        eventually("the service answered", || {
            answered.load(Relaxed) > before + 1 || client.is_finished()
        });
        let status = fs::read_to_string(format!("/proc/{}/status", service.id())).unwrap();
        assert!(status.contains("TracerPid:\t0\n") && !status.contains("stop"), "{status}");
        if client.is_finished() {
            break;
        }
    }
    is_done.store(true, Relaxed);
    client.join().unwrap();
    assert!(service.0.wait().unwrap().success());
    assert!(files_in(&recordings).iter().all(|path| !open(path).ranges.is_empty()));
}
