//! Runs one burst: enters translated code, and does what it asks for each time that it stops.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::arena::{Arena, TlbEntry, reason};
use super::memory::Memory;
use super::translate::{Site, Translator};
use super::{Link, emulate, spin};
use crate::channel::Channel;
use crate::{CpuState, End};

pub struct Machine<'a> {
    channel: &'a Channel,
    arena: &'static mut Arena,
    memory: Memory<'a>,
    translator: Translator<'a>,
    epoch: u64,
    deadline: Instant,
    run_time: Duration,
    /// Whether the guest's registers are exactly those at its `pc`.
    is_between_segments: bool,
    has_assumed: bool,
}

impl<'a> Machine<'a> {
    pub fn new(link: Link<'a>, arena: &'static mut Arena) -> Self {
        Self {
            channel: link.channel,
            memory: Memory::new(link),
            translator: Translator::new(link.channel, arena),
            arena,
            epoch: 0,
            deadline: Instant::now(),
            run_time: Duration::ZERO,
            is_between_segments: true,
            has_assumed: false,
        }
    }

    pub fn serve_order(&mut self) {
        let Channel { order, answer, state, log, .. } = self.channel;
        let epoch = order.epoch.load(Relaxed);
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.translator.forget(self.arena);
            self.memory.forget_translated();
        }
        self.deadline = Instant::now() + Duration::from_nanos(order.nanoseconds.load(Relaxed));
        let spin = Duration::from_nanos(order.spin_nanoseconds.load(Relaxed));
        self.memory.start(self.arena, spin, self.deadline);
        self.arena.context.guest = state.get();
        self.arena.context.guest.sanitize();
        (self.run_time, self.has_assumed) = (Duration::ZERO, false);

        let limit = order.steps.load(Relaxed) as usize;
        let (mut steps, mut end) = self.run(limit);
        state.set(self.guest());
        answer.last_sp.store(self.guest().sp() as u32, Relaxed);
        answer.run_nanoseconds.store(self.run_time.as_nanos() as u64, Relaxed);
        let mut has_state = self.is_between_segments && !self.has_assumed;
        if end == End::Full
            && let Some(useful) =
                spin::steps_before_spinning(self, &log.0[Channel::log_start(limit)..])
        {
            (steps, end, has_state) = (useful, End::Spinning, false);
        }
        answer.steps.store(steps as u32, Relaxed);
        answer.end.store(end as u8, Relaxed);
        answer.has_state.store(has_state.into(), Relaxed);
        answer.segments.store(self.translator.segment_count() as u32, Relaxed);
    }

    pub fn guest(&self) -> &CpuState {
        &self.arena.context.guest
    }

    /// Runs on for `steps`, and gives a hash of the pages that they touched.
    pub fn probe(&mut self, steps: usize) -> Option<u128> {
        self.memory.clear_tlb(self.arena);
        (self.run(steps).1 == End::Full).then(|| self.memory.fingerprint())
    }

    /// Runs from the guest's `pc`, and gives the number of steps taken.
    fn run(&mut self, limit: usize) -> (usize, End) {
        let start = self.log_word(Channel::log_start(limit));
        self.arena.context.log = start;
        let Err(end) = self.dispatch();
        ((self.arena.context.log - start) as usize / 8, end)
    }

    fn dispatch(&mut self) -> Result<std::convert::Infallible, End> {
        let mut resume = self.go_to(self.guest().pc)?;
        loop {
            self.is_between_segments = false;
            self.arena.context.resume = resume.into();
            let entered = Instant::now();
            if entered > self.deadline {
                return Err(End::TimeLimit);
            }
            let reason = self.arena.run();
            self.run_time += entered.elapsed();
            self.memory.settle(self.arena);
            resume = match reason {
                reason::TRAP => return Err(End::Trap),
                reason::LOG_FULL => {
                    self.arena.context.log += 8;
                    let target = self.translator.target(self.last_segment());
                    self.arena.context.guest.pc = target.unwrap_or(self.arena.context.r11);
                    self.is_between_segments = true;
                    return Err(End::Full);
                }
                reason::UNLINKED => {
                    let segment = self.last_segment();
                    let block = self.go_to(self.translator.target(segment).ok_or(End::Trap)?)?;
                    self.translator.link(self.arena, segment, block);
                    block
                }
                reason::INDIRECT => {
                    let target = self.arena.context.r11;
                    let block = self.go_to(target)?;
                    self.translator.add_jump_target(self.arena, target, block)?;
                    block
                }
                site => self.serve_site(site)?,
            };
        }
    }

    fn go_to(&mut self, pc: u64) -> Result<u32, End> {
        self.arena.context.guest.pc = pc;
        self.is_between_segments = true;
        self.translator.block(self.arena, &mut self.memory, pc)
    }

    fn serve_site(&mut self, site: u32) -> Result<u32, End> {
        match *self.translator.site(site) {
            Site::Miss { access, resume } => {
                // The look-up left the entry's offset in `r10`, and subtracted its tag from `r11`.
                let context = &self.arena.context;
                let entry = self.arena.tlb[context.r10 as usize / size_of::<TlbEntry>()];
                let tag = if access.writes { entry.write } else { entry.read };
                let address = context.r11.wrapping_add(tag);
                self.arena.context.r11 = self.memory.resolve(self.arena, address, access)?;
                Ok(resume)
            }
            Site::Emulated { ref instruction, kind, resume } => {
                if kind == emulate::Kind::Time && self.channel.order.assumes_time.load(Relaxed) == 0
                {
                    return Err(End::Unknowable);
                }
                self.has_assumed |= matches!(kind, emulate::Kind::Cpuid | emulate::Kind::Time);
                emulate::run(kind, instruction, &mut self.arena.context.guest, &mut self.memory)?;
                Ok(resume)
            }
        }
    }

    fn log_word(&self, index: usize) -> u64 {
        (self.channel.log.0.as_ptr() as usize + index * size_of::<AtomicU32>()) as u64
    }

    fn last_segment(&self) -> u32 {
        let next = (self.arena.context.log - self.log_word(0)) as usize / size_of::<AtomicU32>();
        self.channel.log.0[next - 2].load(Relaxed)
    }
}
