//! One sample: stop a thread, run ahead of it, take its stack, let it go, and count the path.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use runahead_engine::{CpuState, Limits, Trace};
use runahead_recording::{Counter, Recording};
use runahead_tracer::{Memory, Missed, Stopped, Stopper, scheduling};

use crate::census::Pick;
use crate::code::Images;
use crate::lanes::{Lane, Lanes};
use crate::space::Space;
use crate::tally::Start;
use crate::{Options, verify};

/// What all samples use.
pub struct Shared {
    pub options: Options,
    pub stopper: Stopper,
    pub lanes: Lanes,
    pub images: Images,
    /// What the lanes have handed over so far.
    pub recording: Mutex<Recording>,
}

pub struct Order {
    pub pick: Pick,
    /// The CPU time that the sample stands for.
    pub weight: Duration,
    /// Whether a CPU is idle besides that of the thread, so that polling costs nobody anything.
    pub has_spare_cpu: bool,
}

#[derive(Default)]
pub struct Cost {
    /// How long the thread was held.
    pub pause: Duration,
    /// The CPU time of the worker.
    pub worker: Duration,
}

/// Why a sample gave nothing.
pub enum Skip {
    Missed(Missed),
    NoLane,
    YoungChild,
    CodeChanged,
    WorkerLost,
}

impl Skip {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Missed(Missed::NotRunning) => "not in user code",
            Self::Missed(Missed::Refused(refusal)) => refusal.name(),
            Self::NoLane => "all workers busy",
            Self::YoungChild => "starting a child",
            Self::CodeChanged => "code changed",
            Self::WorkerLost => "worker lost",
        }
    }
}

impl From<std::io::Error> for Skip {
    fn from(error: std::io::Error) -> Self {
        Self::Missed(error.into())
    }
}

impl From<runahead_engine::Error> for Skip {
    fn from(_: runahead_engine::Error) -> Self {
        Self::WorkerLost
    }
}

fn knob(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Call this on a new thread.
pub fn take(shared: &Shared, order: &Order, cost: &mut Cost) -> Result<(), Skip> {
    let spin = if order.has_spare_cpu {
        Duration::from_micros(knob("SPIN", 1000))
    } else {
        Duration::ZERO
    };
    let Pick { thread, children } = &order.pick;
    let stopped = shared.stopper.stop(*thread, spin / 10).map_err(Skip::Missed)?;
    if stopped.thread().children().last() != children.last() {
        return Err(Skip::YoungChild);
    }
    let mut lane = shared.lanes.take(thread.process).ok_or(Skip::NoLane)?;
    let worker = lane.engine.worker_id();
    scheduling::avoid_cpu_of_caller(worker);
    lane.engine.announce(spin);
    let before = scheduling::process_cpu_time(worker);
    let result = run_ahead(shared, &mut lane, stopped, order.weight, spin, cost);
    cost.worker = scheduling::process_cpu_time(worker).saturating_sub(before);
    if let Err(Skip::WorkerLost) = result {
        shared.lanes.retire(*lane).hand_over(&shared.recording);
    } else {
        if lane.tally.is_full() {
            lane.tally.hand_over(&shared.recording);
        }
        shared.lanes.give_back(lane);
    }
    result
}

fn run_ahead(
    shared: &Shared,
    lane: &mut Lane,
    mut stopped: Stopped,
    weight: Duration,
    spin: Duration,
    cost: &mut Cost,
) -> Result<(), Skip> {
    let t0 = Instant::now(); let ticks = stopped.ticks();
    let state = read_state(&stopped)?;
    let mut memory = Memory::open(stopped.thread())?;
    if !lane.code.is_current(&mut memory) {
        lane.forget();
    }
    let Lane { engine, unwinder, code, tally, .. } = lane;
    let mut space = Space::new(&mut memory, code, &shared.images);
    let t1 = Instant::now();
    let registers = runahead_unwind::Registers { pc: state.pc, general: state.general };
    let stack = unwinder.unwind(&registers, &mut space);
    let t2 = Instant::now();
    engine.run(&state, &mut space, limits(&shared.options, spin))?;
    let t3 = Instant::now();

    let trace = if shared.options.verify {
        let trace = engine.trace(&mut space)?;
        let start = Instant::now();
        if let Some(trace) = &trace {
            verify::step_through(&mut stopped, trace, tally.statistics());
        }
        let stepping = start.elapsed();
        cost.pause = stopped.resume().saturating_sub(stepping);
        trace
    } else {
        cost.pause = stopped.resume();
        engine.trace(&mut space)?
    };
    let t4 = Instant::now();
    let statistics = tally.statistics();
    statistics.add(Counter::STOPPED_NANOSECONDS, cost.pause.as_nanos() as u64);
    statistics.stop_microseconds.add(cost.pause.as_micros() as u64, 1);
    let trace = trace.ok_or(Skip::CodeChanged)?;
    let start = Start { pc: state.pc, stack, time: weight, repeats: repeats(&trace, weight) };
    tally.add(&start, &trace, &mut space).ok_or(Skip::CodeChanged)?;
    if knob("LOG", 0) == 1 {
        let n: u64 = trace
            .steps
            .iter()
            .map(|s| u64::from(trace.segments[s.segment as usize].instructions))
            .sum();
        tally.dump(&trace);
        eprintln!(
            "ticks={ticks} spin={} pause={} open={} unwind={} burst={} run={} trace={} tally={} instr={n} segs={} weight={}",
            spin.as_micros(),
            cost.pause.as_micros(),
            (t1 - t0).as_micros(),
            (t2 - t1).as_micros(),
            (t3 - t2).as_micros(),
            trace.run_time.as_micros(),
            (t4 - t3).as_micros(),
            t4.elapsed().as_micros(),
            trace.segments.len(),
            weight.as_micros()
        );
    }
    Ok(())
}

fn limits(options: &Options, spin: Duration) -> Limits {
    let steps = if options.verify { 4096 } else { knob("STEPS", 16384) as usize };
    let time = Duration::from_micros(if options.short_pauses { 600 } else { 10_000 });
    Limits { steps, time, spin }
}

/// How many bursts like this one fit into `time`.
fn repeats(trace: &Trace<'_>, time: Duration) -> f64 {
    let duration = match knob("WEIGHT", 0) {
        0 => 30e-6,
        _ => (trace.run_time.as_secs_f64() / 3.0).max(10e-6),
    };
    time.as_secs_f64() / duration
}

pub fn read_state(stopped: &Stopped) -> std::io::Result<CpuState> {
    let r = stopped.registers()?;
    let mut state = CpuState {
        #[rustfmt::skip]
        general: [
            r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
            r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15,
        ],
        pc: r.rip,
        flags: r.eflags,
        fs_base: r.fs_base,
        gs_base: r.gs_base,
        ..CpuState::default()
    };
    stopped.read_xsave(&mut state.xsave)?;
    Ok(state)
}
