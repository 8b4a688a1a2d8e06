//! Finds the threads under some processes, and picks one in proportion to its CPU time.
//!
//! Nothing is traced between samples, so new threads and processes are found by looking.

use std::time::{Duration, Instant};

use runahead_tracer::procfs::{self, Schedule, Stat};
use runahead_tracer::scheduling::thread_cpu_time;
use runahead_tracer::{Fragility, Sibling, Target, Thread};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Scope;

/// A fork often asks to be traced, or starts a set-user-id program, within this time.
const FORK_GRACE: Duration = Duration::from_millis(30);
/// A runnable thread that is younger may not have made its first call yet.
const YOUTH: Duration = Duration::from_millis(200);
/// Most children end within this time.
const SHORT_LIFE: Duration = Duration::from_secs(2);
/// A thread that has not run for this long is not looked at by ticks.
const IDLE: Duration = Duration::from_millis(500);
/// A tick looks at this many threads, or at up to `MAX_PROBES` until one is runnable.
const PROBES: usize = 4;
const MAX_PROBES: usize = 32;

/// What the threads are doing at one moment. The figures are estimates.
#[derive(Default)]
pub struct Moment {
    pub runnable: f64,
    /// How many CPUs they use.
    pub on_cpu: f64,
    /// The one that this moment is put down to.
    pub thread: Option<Thread>,
    /// The same, if it can be sampled now.
    pub pick: Option<Target>,
}

struct Member {
    schedule: Option<Schedule>,
    /// The share of its runnable time that it has spent on a CPU lately.
    share: f64,
    first_seen: Instant,
    last_ran: Instant,
    children: Vec<u32>,
    last_fork: Option<Instant>,
    /// The worst call that it was seen in, and when that was last looked for.
    fragility: Fragility,
    examined: Option<Instant>,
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
                stat.start == *start && !(stat.is_zombie() && stat.threads == 1)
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
                runahead_tracer::release_if_ended(thread);
                let member = Member::update(old.remove(&thread), thread);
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

    /// Looks at some threads, and picks a runnable one. Those that are `busy` are being sampled.
    pub fn probe(&mut self, busy: &FxHashSet<Thread>) -> Moment {
        let (mut moment, mut probes) = (Moment::default(), 0);
        let (mut chosen, mut candidates) = (None, 0.0);
        while probes < self.active.len().min(if chosen.is_some() { PROBES } else { MAX_PROBES }) {
            let other = self.random.usize(probes..self.active.len());
            self.active.swap(probes, other);
            let thread = self.active[probes];
            probes += 1;
            let member = &self.members[&thread];
            let is_busy = busy.contains(&thread);
            let wants_cpu = |stat: &Stat| stat.is_runnable() || is_busy && stat.is_held();
            let Some(stat) = thread.stat().filter(wants_cpu) else { continue };
            moment.runnable += 1.0;
            moment.on_cpu += member.share;
            let is_young_fork = stat.is_fork()
                && thread.id == thread.process
                && (member.first_seen.elapsed() < FORK_GRACE || is_newborn(thread));
            candidates += member.share;
            if self.random.f64() * candidates <= member.share {
                chosen = Some((thread, stat, !is_young_fork && !is_busy));
            }
        }
        let scale = self.active.len() as f64 / probes.max(1) as f64;
        Moment {
            runnable: moment.runnable * scale,
            on_cpu: moment.on_cpu * scale,
            thread: chosen.map(|(thread, ..)| thread),
            pick: chosen
                .filter(|chosen| chosen.2)
                .and_then(|(thread, stat, _)| self.target(thread, stat)),
        }
    }

    fn target(&mut self, thread: Thread, stat: Stat) -> Option<Target> {
        let member = self.members.get_mut(&thread)?;
        member.list_children(thread, Instant::now());
        let youngest_child = member.children.last().copied();
        let expects_an_end = member.last_fork.is_some_and(|at| at.elapsed() < SHORT_LIFE);
        let is_recent = member.last_fork.is_some_and(|at| at.elapsed() < FORK_GRACE);
        if youngest_child.is_some_and(|child| is_recent || is_newborn(Thread::leader(child))) {
            return None;
        }
        // Signals for a process are addressed to its first thread, and a child's to its parent.
        let is_addressee = thread.id == thread.process || youngest_child.is_some();
        let mut siblings = Vec::new();
        if is_addressee && stat.threads > 1 {
            for other in procfs::threads(thread.process).filter(|&other| other != thread) {
                let member =
                    self.members.entry(other).or_insert_with(|| Member::update(None, other));
                // Tracing it would put its children's signals at risk, to save it from rarer ones.
                if member.children.is_empty() || youngest_child.is_some() {
                    siblings.extend(member.as_sibling(other));
                }
            }
        }
        // Guards cannot close every gap, so a signal that is likely to come soon is not risked at all.
        let is_fragile = |sibling: &Sibling| sibling.fragility > Fragility::Interruptible;
        let awaits_ignored_signal = || {
            let is_running =
                |&child: &u32| Thread::leader(child).stat().is_some_and(|stat| !stat.is_zombie());
            thread.children().iter().any(is_running)
                && !thread.status().is_some_and(|status| status.has_signal("SigCgt", libc::SIGCHLD))
        };
        let is_safe =
            !siblings.iter().any(is_fragile) || !expects_an_end || !awaits_ignored_signal();
        is_safe.then_some(Target { thread, youngest_child, siblings })
    }
}

fn has_hardly_run(schedule: Schedule) -> bool {
    schedule.running < Duration::from_millis(2)
}

/// Whether it is still waiting for its first CPU time, which on a busy machine outlasts any grace.
fn is_newborn(thread: Thread) -> bool {
    thread.schedule().is_some_and(has_hardly_run) && thread.is_runnable()
}

impl Member {
    fn update(old: Option<Self>, thread: Thread) -> Self {
        let (schedule, now) = (thread.schedule(), Instant::now());
        let mut member = old.unwrap_or(Self {
            schedule: None,
            share: 1.0,
            first_seen: now,
            last_ran: now,
            children: Vec::new(),
            last_fork: None,
            fragility: Fragility::None,
            examined: None,
        });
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

    /// What its guard must know, if it needs one.
    fn as_sibling(&mut self, thread: Thread) -> Option<Sibling> {
        let is_starved =
            self.last_ran.elapsed() < IDLE && self.schedule.is_some_and(has_hardly_run);
        let is_young = self.first_seen.elapsed() < YOUTH || is_starved;
        let has_run = self.examined.is_none_or(|examined| examined <= self.last_ran);
        let may_be_starting = is_young && self.fragility < Fragility::Fails && thread.is_runnable();
        if self.fragility < Fragility::Timed && (has_run || is_young) {
            self.examined = Some(Instant::now());
            self.fragility = self.fragility.max(Fragility::of(thread));
        }
        let fragility =
            self.fragility.max(if may_be_starting { Fragility::Fails } else { Fragility::None });
        let has_deadline = fragility >= Fragility::Timed && !thread.is_runnable();
        let asleep = has_deadline.then(|| thread.schedule()).flatten().map(|schedule| {
            let since =
                if Some(schedule) == self.schedule { self.last_ran } else { Instant::now() };
            (schedule.turns, since)
        });
        (fragility > Fragility::None).then_some(Sibling { thread, fragility, asleep })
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
