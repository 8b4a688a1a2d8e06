//! Tells the user which step is running, and that it still is.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(250);
/// A log gets a line this often.
const LOG_EVERY: Duration = Duration::from_secs(30);

/// Runs `work`, showing `title` and what `detail` says of how far it has come.
pub(crate) fn step<T>(
    title: &str,
    detail: impl Fn() -> String + Sync,
    work: impl FnOnce() -> T,
) -> T {
    let started = Instant::now();
    let line = || format!("{title}: {}{} s", detail(), started.elapsed().as_secs());
    let is_terminal = io::stderr().is_terminal();
    let show = |end: &str| match is_terminal {
        true => eprint!("\r\x1b[K{}{end}", line()),
        false => eprintln!("{}", line()),
    };
    let (running, finished) = mpsc::channel::<()>();
    let result = thread::scope(|scope| {
        scope.spawn(move || {
            let pause = if is_terminal { TICK } else { LOG_EVERY };
            while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                show("");
            }
        });
        let _running = running;
        work()
    });
    show("\n");
    result
}
