//! The recorder's side: starts the worker, serves it pages, and checks its answers.

mod prefetch;
mod staleness;

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::channel::{Channel, MAX_PAGES, MAX_STEPS, Mapping, STARTING};
use crate::page::page_of;
use crate::{CpuState, End, PAGE_SIZE, Page, PageSource, Rights, Segment, Step, Trace};
use prefetch::Predictor;
use staleness::CodePages;

/// How often a waiting engine looks whether its worker is still alive.
const POLL: Duration = Duration::from_millis(5);
/// How long past its time limit a worker may take before it is given up.
const GRACE: Duration = Duration::from_millis(500);
const START_LIMIT: Duration = Duration::from_secs(60);

/// The worker failed. Its engine is of no more use.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It could not be started or confined.
    #[error("cannot start the worker that runs translated code: {0}")]
    Start(#[from] io::Error),
    /// It died, hung or gave a malformed answer.
    #[error("the worker that runs translated code was lost")]
    Lost,
}

/// How far a burst may go.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The number of segments to run.
    pub steps: usize,
    /// The time after which no more pages are fetched and no more code is translated.
    pub time: Duration,
    /// How long each side polls before it sleeps. This pays only while a second core is idle.
    pub spin: Duration,
    /// Go on through `rdtsc`, although the thread will see a later time.
    pub assumes_time: bool,
}

/// Runs bursts for one address space at a time, and keeps its translations between them.
pub struct Engine {
    channel: Mapping,
    worker: Child,
    number: u32,
    epoch: u64,
    /// The slot and rights of each page served for the current burst.
    served: FxHashMap<u64, (usize, Rights)>,
    predictor: Predictor,
    code: CodePages,
    segments: Vec<Segment>,
    steps: Vec<Step>,
    log_start: usize,
    state: CpuState,
    is_full: bool,
}

impl Engine {
    /// Starts `worker`, a command that calls [`serve`](crate::serve), and waits until it is confined.
    pub fn start(mut worker: Command) -> Result<Self, Error> {
        let (channel, file) = Mapping::create()?;
        worker.stdin(file).stdout(Stdio::null()).stderr(Stdio::piped());
        let worker = worker.env_clear().current_dir("/").spawn()?;
        let mut engine = Self {
            channel,
            worker,
            number: 0,
            epoch: 0,
            served: FxHashMap::default(),
            predictor: Predictor::default(),
            code: CodePages::default(),
            segments: Vec::new(),
            steps: Vec::new(),
            log_start: 0,
            state: CpuState::default(),
            is_full: false,
        };
        let mut messages = engine.worker.stderr.take().expect("it was piped");
        if engine.wait(Duration::ZERO, Instant::now() + START_LIMIT).is_err() {
            let _ = engine.worker.kill();
            let mut message = String::new();
            messages.read_to_string(&mut message)?;
            let status = engine.worker.wait()?;
            return Err(io::Error::other(format!("{} ({status})", message.trim())).into());
        }
        Ok(engine)
    }

    /// The worker's process id.
    pub fn worker_id(&self) -> u32 {
        self.worker.id()
    }

    /// Forgets every translation, as is needed before a burst in another address space.
    pub fn forget(&mut self) {
        self.epoch += 1;
        self.segments.clear();
        self.code = CodePages::default();
        self.predictor = Predictor::default();
        self.is_full = false;
    }

    /// Wakes the worker for a burst that will be run shortly, since waking takes a while.
    pub fn announce(&self, spin: Duration) {
        self.channel.order.spin_nanoseconds.store(spin.as_nanos() as u64, Relaxed);
        self.channel.order.announced.store(self.next_number(), Release);
        if !spin.is_zero() {
            self.channel.to_worker.ring();
        }
    }

    fn next_number(&self) -> u32 {
        (self.number + 1) % STARTING
    }

    /// Runs a burst. The thread must stay stopped until this returns; [`Self::trace`] need not wait.
    pub fn run(
        &mut self,
        state: &CpuState,
        memory: &mut impl PageSource,
        limits: Limits,
    ) -> Result<(), Error> {
        let give_up = Instant::now() + limits.time + GRACE;
        self.served.clear();
        if self.is_full || !self.code.is_generated_code_current(memory) {
            self.forget();
        }
        let steps = limits.steps.clamp(1, MAX_STEPS);
        self.log_start = Channel::log_start(steps);
        self.announce(limits.spin);
        self.number = self.next_number();
        let order = &self.channel.order;
        self.channel.state.set(state);
        order.epoch.store(self.epoch, Relaxed);
        order.steps.store(steps as u32, Relaxed);
        order.nanoseconds.store(limits.time.as_nanos() as u64, Relaxed);
        order.assumes_time.store(limits.assumes_time.into(), Relaxed);
        order.pages.store(0, Relaxed);
        self.predictor.start();
        if limits.spin.is_zero() {
            // On one core each request costs two switches, which is far more than a wrong guess.
            while let Some(page) = self.predictor.next() {
                self.serve(page, memory);
            }
        }
        self.channel.order.number.store(self.number, Release);
        self.channel.to_worker.ring();
        while !self.channel.is_answered(self.number) {
            if self.channel.answer.wanted.load(Relaxed) != 0 {
                let wanted = self.channel.answer.wanted.swap(0, Acquire);
                self.serve(page_of(wanted), memory);
                self.channel.to_worker.ring();
                if self.served.contains_key(&page_of(wanted).wrapping_sub(PAGE_SIZE as u64)) {
                    self.predictor.expect_after(page_of(wanted));
                }
                if Instant::now() > give_up {
                    return Err(Error::Lost);
                }
            } else if let Some(page) = self.predictor.next() {
                self.serve(page, memory);
            } else {
                self.wait(limits.spin, give_up)?;
            }
        }
        Ok(())
    }

    /// The path of the last burst, or `None` if code that it ran from an earlier translation has
    /// changed since.
    pub fn trace(&mut self, memory: &mut impl PageSource) -> Result<Option<Trace<'_>>, Error> {
        let Channel { answer, pages, used, .. } = &*self.channel;
        let was_used = |slot: usize| used[slot].load(Relaxed) != 0;
        self.predictor.learn(
            self.served
                .iter()
                .filter(|page| was_used(page.1.0))
                .map(|(&address, &(slot, _))| (address, slot)),
        );
        let end = *End::ALL.get(usize::from(answer.end.load(Relaxed))).ok_or(Error::Lost)?;
        self.is_full = end == End::CacheFull;

        let known = self.segments.len();
        let new = self.channel.segments.get(known..answer.segments.load(Relaxed) as usize);
        for words in new.ok_or(Error::Lost)? {
            let segment = Segment::unpack(words.each_ref().map(|word| word.load(Relaxed)));
            self.segments.push(segment.ok_or(Error::Lost)?);
        }
        let mut is_current = self.code.add(&self.segments[known..], |address| {
            let &(slot, rights) = self.served.get(&address)?;
            Some((pages[slot].with(|page| staleness::fingerprint(page)), rights))
        });

        let words = self.channel.log.0[self.log_start..].chunks(2);
        let last_sp = answer.last_sp.load(Relaxed);
        self.steps.clear();
        self.steps.extend(words.take(answer.steps.load(Relaxed) as usize).map(|pair| Step {
            segment: pair[0].load(Relaxed),
            sp: pair.get(1).map_or(last_sp, |sp| sp.load(Relaxed)),
        }));
        if self.steps.iter().any(|step| step.segment as usize >= self.segments.len()) {
            return Err(Error::Lost);
        }
        is_current = is_current && self.code.is_path_current(&self.steps, memory);
        if !is_current {
            self.forget();
            return Ok(None);
        }
        self.state = self.channel.state.get();
        Ok(Some(Trace {
            segments: &self.segments,
            epoch: self.epoch,
            steps: &self.steps,
            end,
            state: (answer.has_state.load(Relaxed) != 0).then_some(&self.state),
            pages: (0..self.served.len()).filter(|&slot| was_used(slot)).count(),
            run_time: Duration::from_nanos(answer.run_nanoseconds.load(Relaxed)),
        }))
    }

    /// The private copy of a page as the last burst left it, if one was made.
    pub fn page(&self, address: u64) -> Option<Page> {
        Some(self.channel.pages[self.served.get(&address)?.0].with(|page| *page))
    }

    fn serve(&mut self, address: u64, memory: &mut impl PageSource) {
        let slot = self.served.len();
        if slot == MAX_PAGES || self.served.contains_key(&address) {
            return;
        }
        let channel = &self.channel;
        let rights = channel.pages[slot].with(|page| memory.fetch(address, page));
        self.served.insert(address, (slot, rights));
        channel.labels[slot].store(address | u64::from(rights.0), Relaxed);
        channel.used[slot].store(0, Relaxed);
        channel.order.pages.store(slot as u32 + 1, Release);
    }

    /// Waits for an answer or a request.
    fn wait(&mut self, mut spin: Duration, give_up: Instant) -> Result<(), Error> {
        let channel = &self.channel;
        let ready = || channel.is_answered(self.number) || channel.answer.wanted.load(Relaxed) != 0;
        while !channel.to_engine.wait(spin, POLL, ready) {
            if Instant::now() > give_up || !matches!(self.worker.try_wait(), Ok(None)) {
                return Err(Error::Lost);
            }
            spin = Duration::ZERO;
        }
        Ok(())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.worker.kill();
        let _ = self.worker.wait();
    }
}
