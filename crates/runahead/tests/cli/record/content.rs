//! What a recording holds: exact paths, each thread's share, and nothing private.

use std::fs;

use super::{RECORDING, Stage, in_every_way};
use crate::support::Run;

fn verify(stage: &Stage, command: &[&str]) {
    stage.until_sampled(|milliseconds| {
        // Stepping is so slow that a program might never get past its start.
        let seconds = format!("{milliseconds}e-3");
        let words = [&["--verify", "--duration", &seconds], command].concat();
        stage.record(&words).env("MILLISECONDS", milliseconds).finishes();
        assert_eq!(stage.count("divergences"), 0);
        stage.count("verified_instructions") > 20_000
    });
}

#[test]
fn the_cpu_agrees_with_bursts_in_vector_code() {
    let stage = Stage::new(&[]);
    verify(stage.build("programs/vectors.c", &["-O3", "-march=native", "-lm"]), &["./vectors"]);
}

#[test]
fn the_cpu_agrees_with_bursts_in_cpython() {
    let script = "
import json, os, re, time
end = time.time() + int(os.environ['MILLISECONDS']) / 1000
while time.time() < end:
    text = json.dumps({str(n): [n / 7, n ** 30] for n in range(300)})
    sorted(re.findall('[1-5]+', text)), json.loads(text)";
    verify(&Stage::new(&["--no-perf"]), &["/usr/bin/python3", "-c", script]);
}

#[test]
fn threads_are_sampled_in_proportion_to_their_cpu_time() {
    in_every_way(|stage| {
        stage.build("programs/shares.c", &[]).until_sampled(|milliseconds| {
            let mut record = stage.record(&["--overhead=30", "./shares"]);
            let printed = record.env("MILLISECONDS", milliseconds).finishes().stdout;
            let times = printed.lines().map(|line| {
                let (name, used) = line.split_once(' ').unwrap();
                [used.parse().unwrap(), stage.time_in(name)]
            });
            let times: Vec<[f64; 2]> = times.collect();
            let share = |time: &[f64; 2], kind: usize| {
                time[kind] / times.iter().map(|time| time[kind]).sum::<f64>()
            };
            // More samples shrink the noise, but no bias.
            stage.count("bursts") >= 100
                && times.iter().all(|time| (share(time, 0) - share(time, 1)).abs() < 0.08)
        });
    });
}

#[test]
fn a_recording_holds_nothing_of_memory_arguments_or_environment() {
    let stage = Stage::new(&[]);
    let script = "
import os, sys, time
end = time.time() + int(os.environ['MILLISECONDS']) / 1000
while time.time() < end:
    (os.environ['TOKEN'] + sys.argv[1]).upper().count('x') + len('marmalade'.title())";
    stage.until_sampled(|milliseconds| {
        let mut record =
            stage.record(&["--overhead=300", "/usr/bin/python3", "-c", script, "pomegranate"]);
        record.env("TOKEN", "gooseberry").env("MILLISECONDS", milliseconds).finishes();
        stage.count("bursts") >= 10
    });
    let bytes = fs::read(stage.folder.join(RECORDING)).unwrap();
    let text = String::from_utf8_lossy(&bytes).to_lowercase() + &stage.summary().to_string();
    // Text in the file can be found in this way.
    assert!(bytes.windows(7).any(|word| word == b"python3"));
    assert!(["gooseberry", "pomegranate", "marmalade"].iter().all(|secret| !text.contains(secret)));
}
