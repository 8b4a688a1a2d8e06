//! The worker: a process with no rights, which translates guest code and runs it.

mod arena;
mod burst;
mod confine;
mod emulate;
mod memory;
mod spin;
mod translate;

use std::convert::Infallible;
use std::io;
use std::process::ExitCode;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use crate::channel::{Channel, Mapping};

/// Serves the [`Engine`](crate::Engine) that started this process, for as long as that lives.
/// The process must have no other thread.
pub fn serve() -> ExitCode {
    let Err(error) = try_serve();
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn try_serve() -> io::Result<Infallible> {
    // A huge page takes longer to clear than a whole burst should.
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    let mapping = Mapping::open(&io::stdin())?;
    let link = Link { channel: &mapping, engine: mapping.order.engine.load(Acquire) };
    let mut machine = burst::Machine::new(link, arena::Arena::new(link.channel.guard_address())?);
    confine::confine()?;
    let mut number = 0;
    loop {
        link.channel.answer.number.store(number, Release);
        link.channel.to_engine.ring();
        let order = &link.channel.order;
        link.wait(Duration::ZERO, || order.announced.load(Acquire) != number);
        let spin = Duration::from_nanos(order.spin_nanoseconds.load(Acquire));
        link.wait(spin, || order.number.load(Acquire) != number);
        number = order.number.load(Acquire);
        machine.serve_order();
    }
}

/// The way to the engine.
#[derive(Clone, Copy)]
struct Link<'a> {
    channel: &'a Channel,
    engine: u32,
}

impl Link<'_> {
    /// Returns once `ready` holds, or ends the process if the engine is gone.
    fn wait(&self, spin: Duration, ready: impl Fn() -> bool) {
        while !self.channel.to_worker.wait(spin, Duration::from_millis(500), &ready) {
            if std::os::unix::process::parent_id() != self.engine {
                std::process::exit(0);
            }
        }
    }
}
