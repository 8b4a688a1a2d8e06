//! The pool of engines. Each stays with one process while it can, to keep its translations.

use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use runahead_engine::Engine;
use runahead_recording::Recording;
use runahead_tracer::{Thread, scheduling};
use runahead_unwind::Unwinder;

use crate::space::CodeMap;
use crate::tally::Tally;

/// A worker, and all that is cached about the process that it serves.
pub struct Lane {
    pub engine: Engine,
    pub unwinder: Unwinder,
    pub code: CodeMap,
    pub tally: Tally,
    /// The CPU time of the worker after its last burst.
    pub worker_cpu: Duration,
    /// What a step has taken lately, at worst.
    pub slowest_step: Duration,
    process: Option<u32>,
}

impl Lane {
    /// Forgets all about the code of its process.
    pub fn forget(&mut self) {
        self.engine.forget();
        self.code = CodeMap::default();
    }
}

#[derive(Default)]
struct Pool {
    /// The one that was used longest ago is first.
    idle: Vec<Lane>,
    workers: Vec<u32>,
    /// Since the last lane was added, how often one was lacking or was taken from another process.
    shortages: usize,
}

#[derive(Default)]
pub struct Lanes(Mutex<Pool>);

impl Lanes {
    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.0.lock().expect("no sample panics")
    }

    /// Starts another worker.
    pub fn add(&self, worker: Command) -> Result<(), runahead_engine::Error> {
        let engine = Engine::start(worker)?;
        let id = engine.worker_id();
        scheduling::run_promptly(id);
        let (unwinder, code, tally) = (Unwinder::new(), CodeMap::default(), Tally::default());
        let (worker_cpu, slowest_step) = (Duration::ZERO, Duration::from_nanos(50));
        let mut pool = self.pool();
        pool.idle.insert(
            0,
            Lane { engine, unwinder, code, tally, worker_cpu, slowest_step, process: None },
        );
        pool.workers.push(id);
        pool.shortages = 0;
        Ok(())
    }

    /// Whether another lane would pay, given that at most `limit` may exist.
    pub fn wants_more(&self, limit: usize) -> bool {
        let pool = self.pool();
        pool.workers.is_empty() || pool.workers.len() < limit && pool.shortages > pool.workers.len()
    }

    pub fn are_idle(&self) -> bool {
        let pool = self.pool();
        pool.idle.len() == pool.workers.len()
    }

    pub fn is_worker(&self, process: u32) -> bool {
        self.pool().workers.contains(&process)
    }

    pub fn take(&self, process: u32) -> Option<Lane> {
        let mut pool = self.pool();
        if let Some(index) = pool.idle.iter().rposition(|lane| lane.process == Some(process)) {
            return Some(pool.idle.remove(index));
        }
        let previous = pool.idle.first().map(|lane| lane.process);
        let is_alive = |process| Thread::leader(process).stat().is_some();
        pool.shortages += usize::from(previous.is_none_or(|process| process.is_some_and(is_alive)));
        let mut lane = previous.map(|_| pool.idle.remove(0))?;
        lane.forget();
        lane.process = Some(process);
        Some(lane)
    }

    pub fn give_back(&self, lane: Lane) {
        self.pool().idle.push(lane);
    }

    /// Ends a lane whose worker was lost.
    pub fn retire(&self, lane: Lane) {
        let id = lane.engine.worker_id();
        drop(lane);
        self.pool().workers.retain(|&worker| worker != id);
    }

    /// What the lanes that are not in use have counted.
    pub fn take_counts(&self) -> Vec<Recording> {
        // A new tally, since an old one lists the modules of every program that it has met.
        self.pool().idle.iter_mut().map(|lane| std::mem::take(&mut lane.tally).take()).collect()
    }
}
