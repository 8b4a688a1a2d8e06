//! Finds the threads under some processes, and picks one in proportion to its CPU time.
//!
//! Nothing is traced between samples, so new threads and processes are found by looking.

use std::time::{Duration, Instant};

use runahead_tracer::Thread;
use runahead_tracer::procfs::{self, Schedule};
use runahead_tracer::scheduling::thread_cpu_time;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Scope;

/// A fork often asks to be traced, or starts a set-user-id program, within this time.
const FORK_GRACE: Duration = Duration::from_millis(30);
/// A thread that has not run for this long is not looked at by ticks.
const IDLE: Duration = Duration::from_millis(500);
/// A tick looks at this many threads, or at up to `MAX_PROBES` until one is runnable.
const PROBES: usize = 4;
const MAX_PROBES: usize = 32;

/// The thread to sample now.
pub struct Pick {
    pub thread: Thread,
    /// Its children. One that appears later may be about to trace it.
    pub children: Vec<u32>,
}

/// What the threads are doing at one moment. The figures are estimates.
#[derive(Default)]
pub struct Moment {
    pub runnable: f64,
    /// How many CPUs they use.
    pub on_cpu: f64,
    pub pick: Option<Pick>,
}

struct Member {
    schedule: Option<Schedule>,
    /// The share of its runnable time that it has spent on a CPU lately.
    share: f64,
    first_seen: Instant,
    last_ran: Instant,
    children: Vec<u32>,
    last_fork: Option<Instant>,
}

#[derive(Default)]
pub struct Census {
    /// With the start time of each, since ids are used again.
    roots: FxHashMap<u32, u64>,
    /// If set, it alone decides which processes are recorded.
    pub scope: Option<Scope>,
    members: FxHashMap<Thread, Member>,
    active: Vec<Thread>,
    last_look: Option<Instant>,
    /// The CPU time that the last look took.
    cost: Duration,
    random: fastrand::Rng,
}

impl Census {
    /// Adds a process and, from now on, its descendants.
    pub fn add(&mut self, process: u32) {
        if let Some(stat) = Thread::leader(process).stat() {
            self.roots.insert(process, stat.start);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.roots.is_empty() && self.scope.is_none()
    }

    /// Looks for new threads and processes, unless that would take more than `share` of the time.
    pub fn refresh(&mut self, share: f64) {
        let now = Instant::now();
        if self.last_look.is_some_and(|last| (now - last).mul_f64(share) < self.cost) {
            return;
        }
        let start = thread_cpu_time();
        self.roots.retain(|&process, start| {
            Thread::leader(process).stat().is_some_and(|stat| {
                stat.start == *start && !(stat.is_zombie() && procfs::threads(process).count() == 1)
            })
        });
        let mut old = std::mem::take(&mut self.members);
        let mut seen: FxHashSet<u32> = self.roots.keys().copied().collect();
        seen.extend(self.scope.iter().flat_map(Scope::processes));
        let mut processes: Vec<u32> = seen.iter().copied().collect();
        // We may descend from a process that we record.
        seen.insert(std::process::id());
        let follows = self.scope.is_none();
        while let Some(process) = processes.pop() {
            for thread in procfs::threads(process) {
                let member = Member::update(old.remove(&thread), thread, now);
                for &child in member.children.iter().filter(|&&child| follows && seen.insert(child))
                {
                    // As a root, it stays known when its parent ends.
                    self.add(child);
                    processes.push(child);
                }
                self.members.insert(thread, member);
            }
        }
        self.active.clear();
        let active = self.members.iter().filter(|(_, member)| now - member.last_ran < IDLE);
        self.active.extend(active.map(|(&thread, _)| thread));
        (self.last_look, self.cost) = (Some(now), thread_cpu_time() - start);
    }

    /// Looks at some threads, and picks a runnable one that is not `busy`.
    pub fn probe(&mut self, busy: &FxHashSet<Thread>) -> Moment {
        let (mut moment, mut probes) = (Moment::default(), 0);
        let (mut chosen, mut candidates) = (None, 0.0);
        while probes < self.active.len().min(if chosen.is_some() { PROBES } else { MAX_PROBES }) {
            let other = self.random.usize(probes..self.active.len());
            self.active.swap(probes, other);
            let thread = self.active[probes];
            probes += 1;
            let member = &self.members[&thread];
            let stat = thread.stat().filter(|stat| stat.is_runnable());
            if stat.is_none() && !busy.contains(&thread) {
                continue;
            }
            moment.runnable += 1.0;
            moment.on_cpu += member.share;
            let is_young_fork = stat.is_some_and(|stat| stat.is_fork())
                && thread.id == thread.process
                && member.first_seen.elapsed() < FORK_GRACE;
            if !is_young_fork && !busy.contains(&thread) {
                candidates += member.share;
                if self.random.f64() * candidates <= member.share {
                    chosen = Some(thread);
                }
            }
        }
        let scale = self.active.len() as f64 / probes.max(1) as f64;
        Moment {
            runnable: moment.runnable * scale,
            on_cpu: moment.on_cpu * scale,
            pick: chosen.and_then(|thread| {
                let member = self.members.get_mut(&thread)?;
                member.list_children(thread, Instant::now());
                let has_young_child = member.last_fork.is_some_and(|at| at.elapsed() < FORK_GRACE);
                (!has_young_child).then(|| Pick { thread, children: member.children.clone() })
            }),
        }
    }
}

impl Member {
    fn update(old: Option<Self>, thread: Thread, now: Instant) -> Self {
        let mut member = old.unwrap_or(Self {
            schedule: None,
            share: 1.0,
            first_seen: now,
            last_ran: now,
            children: Vec::new(),
            last_fork: None,
        });
        let schedule = thread.schedule();
        let before = std::mem::replace(&mut member.schedule, schedule);
        // A thread that has not run has started nothing either.
        if schedule.is_none() || schedule != before {
            member.last_ran = now;
            member.list_children(thread, now);
        }
        if let (Some(before), Some(after)) = (before, schedule) {
            let running = after.running.saturating_sub(before.running).as_secs_f64();
            let waiting = after.waiting.saturating_sub(before.waiting).as_secs_f64();
            // The past counts as this many seconds.
            const MEMORY: f64 = 0.1;
            member.share = (member.share * MEMORY + running) / (MEMORY + running + waiting);
        }
        member
    }

    fn list_children(&mut self, thread: Thread, now: Instant) {
        let children = thread.children();
        // The kernel lists the youngest last.
        if children.last().is_some_and(|youngest| !self.children.contains(youngest)) {
            self.last_fork = Some(now);
        }
        self.children = children;
    }
}
