//! Programs that others wrote give their usual results at `--overhead 30`.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::{in_every_way, kill, wait_until};
use crate::support::{Run, tool};

#[test]
fn cpython_passes_its_own_tests() {
    const TESTS: &str = "test_signal.PosixTests test_signal.ItimerTest.test_itimer_virtual \
        test_signal.PendingSignalsTests.test_sigtimedwait_timeout test_signal.RaiseSignalTest \
        test_subprocess.RunFuncTestCase.test_returncode test_subprocess.POSIXProcessTestCase.test_terminate \
        test_subprocess.ProcessTestCase.test_communicate_pipe_buf test_threading.BarrierTests.test_barrier_10 \
        test_threading.ThreadTests.test_various_ops test_select.SelectTestCase.test_select_mutated \
        test_epoll.TestEPoll.test_add test_os.ForkTests test_os.URandomTests test_os.FDInheritanceTests";
    let tests: Vec<_> = TESTS.split_whitespace().map(|name| format!("test.{name}")).collect();
    let mut words = vec!["--overhead=30", "/usr/bin/python3", "-m", "unittest"];
    words.extend(tests.iter().map(String::as_str));
    in_every_way(|stage| {
        stage.until_sampled(|_| {
            let report = stage.record(&words).finishes();
            assert!(
                report.stderr.contains("\nOK"),
                "is the suite there? Run scripts/setup\n{}",
                report.stderr
            );
            report.status.success() && stage.count("bursts") >= 3
        });
    });
}

/// Stores values of many sizes for that long, and checks that each comes back.
fn load(socket: &Path, client: u64, time: Duration) {
    let mut stream = BufReader::new(UnixStream::connect(socket).unwrap());
    let (start, mut random) = (Instant::now(), fastrand::Rng::with_seed(client));
    while start.elapsed() < time {
        let value = random.u64(..).to_string().repeat(1 << random.u32(0..14));
        let length = value.len();
        let request = format!("set k{client} 0 0 {length}\r\n{value}\r\nget k{client}\r\n");
        stream.get_mut().write_all(request.as_bytes()).unwrap();
        let answer: Vec<_> = (&mut stream).lines().take(4).map(Result::unwrap).collect();
        assert!(answer == ["STORED", &format!("VALUE k{client} 0 {length}"), &value, "END"]);
    }
}

#[test]
fn memcached_answers_every_request() {
    let memcached = tool("memcached").display().to_string();
    in_every_way(|stage| {
        stage.until_sampled(|milliseconds| {
            let socket = stage.folder.join(format!("socket{milliseconds}"));
            let path = socket.to_str().unwrap();
            let mut record =
                stage.record(&["--overhead=30", &memcached, "-u", "root", "-t", "4", "-s", path]);
            let recorder = record.stderr(Stdio::piped()).spawn().unwrap();
            let loaded = std::panic::catch_unwind(|| {
                wait_until(|| UnixStream::connect(&socket).is_ok());
                let (socket, time) =
                    (&socket, Duration::from_millis(milliseconds.parse().unwrap()));
                std::thread::scope(|scope| {
                    (0..4).for_each(|client| _ = scope.spawn(move || load(socket, client, time)));
                });
            });
            kill("TERM", recorder.id());
            let ended = recorder.wait_with_output().unwrap();
            assert!(loaded.is_ok(), "{ended:?}");
            let is_sampled = stage.count("bursts") >= 10;
            assert!(!is_sampled || ended.status.success(), "{ended:?}");
            is_sampled
        });
    });
}

#[test]
fn a_parallel_make_builds_the_same_files() {
    const MAKEFILE: &str = "
all: 1.o 2.o 3.o 4.o ; @cat $^ | cksum && rm $^
%.o: ; @gcc -O2 -pipe -Dmix=mix$* -c vectors.c -o $@";
    let make = tool("make").display().to_string();
    in_every_way(|stage| {
        stage.folder.write("Makefile", MAKEFILE);
        stage.folder.write("case.h", include_str!("programs/case.h"));
        stage.folder.write("vectors.c", include_str!("programs/vectors.c"));
        let alone = stage.command(&[&make, "-j4"]).finishes();
        assert!(alone.status.success(), "{alone:?}");
        stage.until_sampled(|_| {
            let recorded = stage.record(&["--overhead=30", &make, "-j4"]).finishes();
            assert_eq!(recorded.stdout, alone.stdout, "{recorded:?}");
            recorded.status.success() && stage.summary().to_string().contains("/cc1")
        });
    });
}
