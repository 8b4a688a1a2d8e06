//! At each tick, starts a sample on a thread of its own, so that a slow one holds up no other.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use runahead_recording::{Counter, Recording};
use runahead_tracer::{Missed, Refusal, Stopper, Thread, scheduling};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::census::{Census, Moment};
use crate::pace::Pace;
use crate::sample::{self, Order, Report, Shared, Skip};
use crate::total::Total;
use crate::{Error, Options};

/// What a sample costs a thread besides its pause: the interrupts, and waking up.
const HIDDEN_COST: Duration = Duration::from_micros(150);
/// What it costs the thread to get its caches back, for each page that the burst touched.
const PAGE_COST: Duration = Duration::from_micros(3);
/// What a new count adds to the wait for the file.
const COUNT_COST: Duration = Duration::from_nanos(350);
/// What an attempt that never stops the thread costs it.
const MISS_COST: Duration = Duration::from_micros(80);
/// The share of the overhead that may go into looking for new threads.
const CENSUS_SHARE: f64 = 0.1;
/// Stepping is so slow that bursts are spread out more.
const VERIFY_GAP: Duration = Duration::from_millis(15);
/// Starting the command and the first worker, and writing the file.
const FIXED_COST: Duration = Duration::from_millis(15);
const MAX_LANES: usize = 16;

struct Outcome {
    thread: Thread,
    weight: Duration,
    report: Report,
    /// The CPU time of the thread that took it.
    cpu: Duration,
    result: Result<(), Skip>,
}

pub struct Sampler {
    shared: Arc<Shared>,
    pub census: Census,
    pace: Pace,
    cpus: usize,
    in_flight: FxHashSet<Thread>,
    outcomes: (mpsc::Sender<Outcome>, mpsc::Receiver<Outcome>),
    total: Total,
    /// Holds only statistics.
    own: Recording,
    started: Instant,
    last_tick: Instant,
    /// The time that was to pass after it.
    gap: Duration,
    own_cpu: Duration,
    /// A running average of how many of the program's threads are runnable.
    runnable: f64,
    /// CPU seconds of each thread that no sample stands for yet.
    unsampled: FxHashMap<Thread, f64>,
    /// The latest reason that the kernel gave for not letting us trace a thread.
    pub refusal: Option<Refusal>,
}

impl Sampler {
    pub fn new(options: Options) -> Result<Self, Error> {
        runahead_engine::check_cpu()?;
        Thread::leader(std::process::id()).stat().ok_or(Error::NoProc)?;
        let (lanes, images) = Default::default();
        let shared = Shared { options, stopper: Stopper::default(), lanes, images };
        shared.lanes.add((options.worker)())?;
        Ok(Self {
            shared: Arc::new(shared),
            census: Census::default(),
            pace: Pace::new(options.overhead, FIXED_COST),
            cpus: std::thread::available_parallelism().map_or(1, usize::from),
            in_flight: FxHashSet::default(),
            outcomes: mpsc::channel(),
            total: Total::default(),
            own: Recording::default(),
            started: Instant::now(),
            last_tick: Instant::now(),
            gap: Duration::MAX,
            own_cpu: scheduling::thread_cpu_time(),
            runnable: 1.0,
            unsampled: FxHashMap::default(),
            refusal: None,
        })
    }

    pub fn shared(&self) -> &Shared {
        &self.shared
    }

    /// Takes a sample if a thread is running, and gives the time until the next tick.
    pub fn tick(&mut self) -> Duration {
        while let Ok(outcome) = self.outcomes.1.try_recv() {
            self.account(outcome);
        }
        let Options { overhead, verify, worker, .. } = self.shared.options;
        if verify && !self.in_flight.is_empty() {
            self.last_tick = Instant::now();
            return VERIFY_GAP;
        }
        // Among many runnable threads, each worker gets only a small share of a CPU.
        let most_lanes = MAX_LANES.min(3 + (overhead * self.runnable) as usize);
        if self.shared.lanes.wants_more(most_lanes) {
            // If this fails, the samples that find no lane are counted.
            let _ = self.shared.lanes.add(worker());
        }
        self.census.refresh(overhead * CENSUS_SHARE);
        let moment = self.census.probe(&self.in_flight);
        let elapsed = std::mem::replace(&mut self.last_tick, Instant::now()).elapsed();
        let cpus = self.cpus as f64;
        self.runnable += (moment.runnable - self.runnable) / 8.0;
        // Time that it spends waiting behind other programs earns nothing.
        self.pace.earn(elapsed, moment.on_cpu.min(cpus));
        let own_cpu = scheduling::thread_cpu_time();
        let ticking = own_cpu - std::mem::replace(&mut self.own_cpu, own_cpu);
        self.spend_if_crowded(ticking);
        // Among many runnable threads our ticks come late, so each must start several samples.
        let missed = elapsed.div_duration_f64(self.gap) as usize;
        let draws = missed.min((moment.runnable / cpus / 4.0) as usize).max(1);
        let each = elapsed.as_secs_f64() * moment.on_cpu.min(cpus) / draws as f64;
        self.put_down(moment, each);
        for _ in 1..draws {
            let moment = self.census.probe(&self.in_flight);
            self.put_down(moment, each);
        }
        self.gap = if verify { VERIFY_GAP } else { self.pace.gap(self.in_flight.len()) };
        self.gap
    }

    /// The time until the first tick in a new command.
    pub fn first_gap(&mut self) -> Duration {
        self.pace.gap(0)
    }

    /// Waits until no thread is traced.
    pub fn settle(&mut self) {
        self.settle_within(Duration::MAX);
    }

    /// Tells whether that was in time. A repair lasts as long as the call that it finishes.
    pub fn settle_within(&mut self, patience: Duration) -> bool {
        let start = Instant::now();
        let is_settled = loop {
            let is_settled = self.in_flight.is_empty() && self.shared.stopper.recall();
            if is_settled || start.elapsed() > patience {
                break is_settled;
            }
            if let Ok(outcome) = self.outcomes.1.recv_timeout(Duration::from_millis(2)) {
                self.account(outcome);
            } else {
                // A sample may be waiting for an ended thread to be released.
                self.census.refresh(CENSUS_SHARE);
            }
        };
        self.last_tick = Instant::now();
        is_settled
    }

    /// What was recorded since the last call.
    pub fn take(&mut self) -> Recording {
        while !(self.settle_within(Duration::from_secs(1)) || self.shared.lanes.are_idle()) {}
        let rest =
            self.shared.lanes.take_counts().into_iter().chain([std::mem::take(&mut self.own)]);
        let mut recording = self.total.take(rest);
        self.shared.images.close_unused();
        let wall = std::mem::replace(&mut self.started, Instant::now()).elapsed();
        recording.statistics.add(Counter::WALL_NANOSECONDS, wall.as_nanos() as u64);
        recording
    }

    pub fn put_back(&mut self, recording: Recording) {
        self.total.add(recording);
    }

    /// Puts CPU `seconds` down to a moment's thread, and samples it if that can be done now.
    fn put_down(&mut self, moment: Moment, seconds: f64) {
        let Some(thread) = moment.thread else { return };
        // Most of these belong to threads that have ended.
        if self.unsampled.len() > 4096 {
            self.unsampled.clear();
        }
        *self.unsampled.entry(thread).or_default() += seconds;
        let Some(target) = moment.pick else { return };
        // If we were held up, one burst must not stand for all that was missed.
        let most = 8.0 * self.cpus as f64 * self.gap.as_secs_f64().max(0.004);
        let weight = self.unsampled.remove(&thread).unwrap_or_default().clamp(0.0, most);
        self.in_flight.insert(thread);
        let (weight, spin) = (Duration::from_secs_f64(weight), self.spin());
        self.start(Order { target, weight, spin, steps: self.pace.steps() });
    }

    fn start(&mut self, order: Order) {
        let (shared, outcomes) = (Arc::clone(&self.shared), self.outcomes.0.clone());
        let thread = order.target.thread;
        let started = std::thread::Builder::new().spawn(move || {
            let mut report = Report::default();
            let sample =
                std::panic::AssertUnwindSafe(|| sample::take(&shared, &order, &mut report));
            let result = std::panic::catch_unwind(sample).unwrap_or(Err(Skip::WorkerLost));
            drop(shared);
            let _ = outcomes.send(Outcome {
                thread,
                weight: order.weight,
                report,
                cpu: scheduling::thread_cpu_time(),
                result,
            });
        });
        if started.is_err() {
            self.in_flight.remove(&thread);
        }
    }

    /// Sleeping and waking cost far more than fetching a page, above all in a virtual machine.
    fn spin(&self) -> Duration {
        Duration::from_micros(match self.cpus {
            1 => 0,
            _ => 2000,
        })
    }

    /// With no idle CPU, all our work is at the program's expense.
    fn is_crowded(&self) -> bool {
        self.runnable > self.cpus as f64 - 0.5
    }

    fn spend_if_crowded(&mut self, cpu: Duration) {
        if self.is_crowded() {
            self.pace.spend(cpu);
        }
    }

    fn account(&mut self, Outcome { thread, weight, report, cpu, result }: Outcome) {
        self.in_flight.remove(&thread);
        let afterwards = HIDDEN_COST + PAGE_COST * report.pages + COUNT_COST * report.new_counts;
        // The counting may have shared a core with the thread.
        let held = report.pause + afterwards + cpu.saturating_sub(report.pause) / 8;
        let direct = if report.pause.is_zero() { MISS_COST } else { held };
        let taken = cpu + report.worker + afterwards;
        self.pace.spend_on_sample(match self.is_crowded() {
            false => direct,
            // Another thread runs during the pause.
            true if self.runnable >= self.cpus as f64 + 1.0 => taken,
            true => taken + report.pause / 2,
        });
        // Ticks count a held thread as running. The next sample stands in for one that failed.
        let unused = if result.is_err() { weight } else { Duration::ZERO };
        *self.unsampled.entry(thread).or_default() +=
            unused.as_secs_f64() - report.pause.as_secs_f64();
        if result.is_ok() {
            self.pace.count_burst();
        }
        if let Some(counts) = report.counts {
            let adding = self.total.add(counts);
            self.spend_if_crowded(adding);
        }
        if let Err(skip) = result {
            self.own.statistics.add_skipped(skip.name());
            match skip {
                Skip::Missed(Missed::Refused(Refusal::NoSuchProcess(_))) => {}
                Skip::Missed(Missed::Refused(refusal)) => self.refusal = Some(refusal),
                _ => {}
            }
        }
    }
}
