//! One sample: stop a thread, run ahead of it, take its stack, let it go, and count the path.

use std::time::Duration;

use runahead_engine::{CpuState, Limits};
use runahead_recording::{Counter, Recording};
use runahead_tracer::{Memory, Missed, Stopped, Stopper, Target, scheduling};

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
}

pub struct Order {
    pub target: Target,
    /// The CPU time that the sample stands for.
    pub weight: Duration,
    /// How long to poll for the thread and for the worker before sleeping.
    pub spin: Duration,
    /// The most blocks to run.
    pub steps: usize,
}

#[derive(Default)]
pub struct Report {
    /// How long the thread was held.
    pub pause: Duration,
    /// The CPU time of the worker.
    pub worker: Duration,
    /// How many pages the burst touched.
    pub pages: u32,
    /// How many counts the lane did not have before.
    pub new_counts: u32,
    /// What the lane has counted, if it has no room for more.
    pub counts: Option<Recording>,
}

/// Why a sample gave nothing.
pub enum Skip {
    Missed(Missed),
    NoLane,
    CodeChanged,
    WorkerLost,
}

impl Skip {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Missed(Missed::NotRunning) => "not in user code",
            Self::Missed(Missed::Refused(refusal)) => refusal.name(),
            Self::NoLane => "all workers busy",
            Self::Missed(Missed::NewChild) => "starting a child",
            Self::Missed(Missed::Busy) => "guarded for another sample",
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

/// Call this on a new thread.
pub fn take(shared: &Shared, order: &Order, report: &mut Report) -> Result<(), Skip> {
    let stopped = shared.stopper.stop(&order.target, order.spin).map_err(Skip::Missed)?;
    let mut lane = shared.lanes.take(order.target.thread.process).ok_or(Skip::NoLane)?;
    let worker = lane.engine.worker_id();
    scheduling::avoid_cpu_of_caller(worker);
    lane.engine.announce(order.spin);
    let counts = lane.tally.size();
    let result = run_ahead(shared, &mut lane, stopped, order, report);
    report.new_counts = lane.tally.size().saturating_sub(counts) as u32;
    let worker_cpu = scheduling::process_cpu_time(worker);
    report.worker = worker_cpu.saturating_sub(std::mem::replace(&mut lane.worker_cpu, worker_cpu));
    let is_lost = matches!(result, Err(Skip::WorkerLost));
    report.counts = (is_lost || lane.tally.is_full()).then(|| lane.tally.take());
    if is_lost {
        shared.lanes.retire(lane)
    } else {
        shared.lanes.give_back(lane)
    }
    result
}

fn run_ahead(
    shared: &Shared,
    lane: &mut Lane,
    stopped: Stopped,
    order: &Order,
    report: &mut Report,
) -> Result<(), Skip> {
    let state = read_state(&stopped)?;
    let mut memory = Memory::open(stopped.thread())?;
    if !lane.code.is_current(&mut memory) {
        lane.forget();
    }
    let limits = limits(&shared.options, lane.slowest_step, order);
    let Lane { engine, unwinder, code, tally, .. } = lane;
    let mut space = Space::new(&mut memory, code, &shared.images, limits.assumes_time);
    let registers = runahead_unwind::Registers { pc: state.pc, general: state.general };
    let is_copied = space.copy_stack(state.sp());
    let mut hold = |space: &mut Space<'_>| engine.run(&state, space, limits);
    let (stack, stopped) = if is_copied && !shared.options.verify {
        hold(&mut space)?;
        report.pause = stopped.held();
        drop(stopped);
        (unwinder.unwind(&registers, &mut space), None)
    } else {
        let stack = unwinder.unwind(&registers, &mut space);
        hold(&mut space)?;
        report.pause = stopped.held();
        (stack, shared.options.verify.then_some(stopped))
    };
    let statistics = tally.statistics();
    statistics.add(Counter::STOPPED_NANOSECONDS, report.pause.as_nanos() as u64);
    statistics.stop_microseconds.add(report.pause.as_micros() as u64, 1);
    let trace = engine.trace(&mut space)?.ok_or(Skip::CodeChanged)?;
    report.pages = trace.pages as u32;
    if let Some(stopped) = stopped {
        verify::step_through(stopped, &trace, statistics);
    }
    // The figure sinks slowly, and short bursts say little.
    let step = trace.run_time / trace.steps.len().max(1024) as u32;
    lane.slowest_step = step.max(lane.slowest_step * 15 / 16);
    let start = Start { pc: state.pc, stack, time: order.weight };
    tally.add(&start, &trace, &mut space).ok_or(Skip::CodeChanged)
}

fn limits(options: &Options, slowest_step: Duration, &Order { spin, steps, .. }: &Order) -> Limits {
    let usual = Limits { steps, time: Duration::from_millis(3), spin, assumes_time: true };
    if options.verify {
        Limits { steps: 4096, time: Duration::from_secs(1), assumes_time: false, ..usual }
    } else if options.short_pauses {
        // The time is looked at only when translated code stops, which a hot loop never does.
        let fitting = Duration::from_micros(250).div_duration_f64(slowest_step) as usize;
        Limits {
            steps: fitting.clamp(1024, usual.steps),
            time: Duration::from_micros(450),
            ..usual
        }
    } else {
        usual
    }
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
