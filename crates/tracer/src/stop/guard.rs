//! Protects the other threads of a process while the one that its signals are addressed to is traced.
//!
//! The kernel drops no ignored signal that is addressed to a traced thread, and if that is stopped,
//! wakes another. So threads of ours trace those that this would harm, stop none of them, and
//! repair the one that is woken.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use super::ptrace::{self, Event, Forks, Resume, Stop};
use super::repair::{self, Extent, Fragility, Sleep};
use super::rest::Rests;
use super::{Missed, redirect};
use crate::procfs::Schedule;
use crate::{Refusal, Thread};

/// How long a sample waits for its guards, and they for siblings that other samples hold.
const START_PATIENCE: Duration = Duration::from_millis(200);
/// How long a thread is held for a woken sibling that gets no CPU.
const WAKE_PATIENCE: Duration = Duration::from_secs(1);
const MAX_ROUNDS: usize = 4;
const POLL: Duration = Duration::from_millis(2);
const QUICK_POLL: Duration = Duration::from_micros(100);

/// Another thread of the process, which is known to make fragile calls.
#[derive(Debug, Clone, Copy)]
pub struct Sibling {
    /// Which one.
    pub thread: Thread,
    /// The worst that it was seen in.
    pub fragility: Fragility,
    /// If it sleeps: how often it has been given a CPU, and a time since which it has not run.
    pub asleep: Option<(u64, Instant)>,
}

/// One thread of ours on guard.
#[derive(Default)]
struct Post {
    /// The samples that rely on it. This rises only while the posts are locked.
    samples: AtomicUsize,
    id: AtomicU32,
}

/// All guards.
#[derive(Default)]
pub struct Guards {
    posts: Mutex<HashMap<Thread, Arc<Post>>>,
    is_recalled: AtomicBool,
    rests: Rests,
}

/// The siblings of one thread are guarded while this lives.
#[derive(Default)]
pub struct Watch {
    posts: Vec<Arc<Post>>,
    siblings: Arc<[Sibling]>,
}

impl Guards {
    fn posts(&self) -> MutexGuard<'_, HashMap<Thread, Arc<Post>>> {
        self.posts.lock().expect("no guard panics")
    }

    pub fn has(&self, thread: Thread) -> bool {
        self.posts().contains_key(&thread)
    }

    pub fn watch(
        self: &Arc<Self>,
        addressee: Thread,
        siblings: Arc<[Sibling]>,
    ) -> Result<Watch, Missed> {
        if siblings.is_empty() {
            return Ok(Watch::default());
        }
        if self.rests.has(addressee.process, Instant::now()) {
            return Err(Missed::Refused(Refusal::Signalled(addressee.process)));
        }
        self.is_recalled.store(false, SeqCst);
        let mut watch = Watch { posts: Vec::new(), siblings: Arc::clone(&siblings) };
        let (starting, started) = mpsc::channel();
        let mut posts = self.posts();
        let (mut groups, mut rest) = (Vec::new(), Vec::new());
        for &sibling in &*siblings {
            match posts.get(&sibling.thread) {
                Some(post) => watch.rely_on(post),
                // Its repair takes as long as its call, and must hold up no other.
                None if sibling.fragility >= Fragility::Timed => groups.push(vec![sibling]),
                None => rest.push(sibling),
            }
        }
        for charges in groups.into_iter().chain([rest]).filter(|group| !group.is_empty()) {
            let (post, threads) = (Arc::default(), charges.clone());
            watch.rely_on(&post);
            let (guards, siblings) = (Arc::clone(self), Arc::clone(&watch.siblings));
            let guard = Guard { guards, post: Arc::clone(&post), addressee, charges, siblings };
            let starting = starting.clone();
            std::thread::Builder::new().spawn(move || guard.stand(starting))?;
            posts.extend(threads.iter().map(|charge| (charge.thread, Arc::clone(&post))));
        }
        drop((posts, starting));
        if started.recv_timeout(START_PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            return Err(Missed::Busy);
        }
        Ok(watch)
    }

    /// Asks guards to give up the deadlines that they keep. Tells whether all have left.
    pub fn recall(&self) -> bool {
        self.is_recalled.store(true, SeqCst);
        self.posts().is_empty()
    }
}

impl Watch {
    fn rely_on(&mut self, post: &Arc<Post>) {
        post.samples.fetch_add(1, SeqCst);
        self.posts.push(Arc::clone(post));
    }

    /// Lets the watched thread go on from a stop.
    pub fn resume(&self, thread: Thread, how: Resume, stop: Stop) -> io::Result<()> {
        let is_final = matches!(how, Resume::Untraced) && !self.siblings.is_empty();
        let before = is_final.then(|| time_run(&thread));
        wait_for_woken(&self.siblings, thread);
        ptrace::resume(thread.id, how, stop)?;
        // Until it has left the kernel, it is passed over for a signal whenever it is off a CPU.
        let start = Instant::now();
        while before.is_some_and(|before| time_run(&thread) < before + QUICK_POLL)
            && thread.is_runnable()
            && start.elapsed() < WAKE_PATIENCE
        {
            std::thread::sleep(5 * QUICK_POLL);
        }
        Ok(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        for post in &self.posts {
            if post.samples.fetch_sub(1, SeqCst) == 1 {
                ptrace::end_wait_of(post.id.load(SeqCst));
            }
        }
    }
}

fn time_run(thread: &Thread) -> Duration {
    thread.schedule().unwrap_or_default().running
}

/// Waits until any sibling that a signal has woken has taken it. If the stopped `thread` went on and
/// took the signal first, the sibling's call would fail with no stop at which to repair it.
fn wait_for_woken(siblings: &[Sibling], thread: Thread) {
    let would_take_signal = || {
        let status = ptrace::has_shared_signal(thread.id).then(|| thread.status())??;
        Some(status.number("ShdPnd", 16)? & !status.number("SigBlk", 16)? != 0)
    };
    let start = Instant::now();
    // Once a signal is taken, the next of its kind wakes a sibling again.
    for _ in 0..MAX_ROUNDS {
        if siblings.is_empty() || would_take_signal() != Some(true) {
            break;
        }
        let runnable = siblings.iter().map(|sibling| sibling.thread).filter(Thread::is_runnable);
        let mut woken: Vec<_> = runnable.map(|other| (other, time_run(&other))).collect();
        while !woken.is_empty() && start.elapsed() < WAKE_PATIENCE {
            std::thread::sleep(QUICK_POLL);
            woken.retain(|(other, time)| other.is_runnable() && time_run(other) == *time);
        }
    }
}

struct Guard {
    guards: Arc<Guards>,
    post: Arc<Post>,
    /// The thread for whose sample it was posted.
    addressee: Thread,
    charges: Vec<Sibling>,
    /// Its charges, and those of the other guards.
    siblings: Arc<[Sibling]>,
}

impl Guard {
    /// Drops `starting` once its charges are traced. Only the end of this thread lets them go.
    fn stand(self, starting: mpsc::Sender<()>) {
        self.post.id.store(rustix::thread::gettid().as_raw_pid() as u32, SeqCst);
        let (mut starting, mut untraced) = (Some(starting), self.charges.clone());
        let mut first_seen = HashMap::new();
        loop {
            untraced.retain(|charge| {
                matches!(super::seize(charge.thread, Forks::Free), Err(Missed::Busy))
            });
            let patience = if untraced.is_empty() { POLL } else { QUICK_POLL };
            starting.take_if(|_| untraced.is_empty());
            match ptrace::peek(Some(patience)) {
                // This fails only if the thread was killed.
                Event::Stopped(id, stop) => {
                    first_seen.remove(&id);
                    _ = self.answer(id, stop);
                }
                _ if self.may_leave(&mut first_seen) => return,
                Event::Timeout => {}
                Event::Gone => std::thread::sleep(patience),
            }
        }
    }

    fn answer(&self, id: u32, stop: Stop) -> io::Result<()> {
        let first = self.charges[0];
        let thread = Thread { id, ..first.thread };
        // If it has had one turn since the last look, that is the one that led to this stop.
        let turns = thread.schedule().map(|schedule| schedule.turns);
        let asleep = first.asleep.filter(|&(before, _)| turns == Some(before + 1));
        let since = asleep.map_or_else(Instant::now, |(_, since)| since);
        // While a sample lasts, it could take a signal from under a sibling that was woken for it.
        let wait_turn = || {
            let start = Instant::now();
            while self.post.samples.load(SeqCst) > 0 && start.elapsed() < WAKE_PATIENCE {
                std::thread::sleep(QUICK_POLL);
            }
            wait_for_woken(&self.siblings, thread);
        };
        let is_recalled = &self.guards.is_recalled;
        let extent = match self.charges.len() {
            1 => Extent::OnTime(Sleep { since, is_recalled, wait_turn: &wait_turn }),
            _ => Extent::Brief,
        };
        let is_stray =
            matches!(stop, Stop::Signal(_)) && redirect::hand_back(thread, self.addressee);
        if is_stray || matches!(stop, Stop::Signal(signal) if thread.ignores(signal)) {
            self.guards.rests.begin(thread.process, Instant::now());
        }
        let stop = if is_stray { Stop::Interrupt } else { stop };
        let repaired = repair::repair(thread, stop, extent)?;
        let last = repaired.unwrap_or(stop);
        // Neither its own signals nor those of other charges may be held up.
        if repaired.is_some() && self.charges.len() == 1 {
            wait_turn();
        } else {
            wait_for_woken(&self.siblings, thread);
        }
        // On its way back to sleep, it could take the addressee's next signal.
        let stays = stop != Stop::Exec && last != Stop::Group && (is_stray || !self.is_relieved());
        let how = if stays { Resume::Run } else { Resume::Untraced };
        ptrace::resume(thread.id, how, last)
    }

    /// If no sample relies on it, makes sure that none will.
    fn is_relieved(&self) -> bool {
        let mut posts = self.guards.posts();
        let is_relieved = self.post.samples.load(SeqCst) == 0;
        if is_relieved {
            posts.retain(|_, post| !Arc::ptr_eq(post, &self.post));
        }
        is_relieved
    }

    /// A charge that was woken for a signal takes whichever waits once it runs, and must then still
    /// be traced. `first_seen` has the CPU time of each when it was first found runnable.
    fn may_leave(&self, first_seen: &mut HashMap<u32, Duration>) -> bool {
        if self.post.samples.load(SeqCst) > 0 {
            first_seen.clear();
            return false;
        }
        let runnable = self.charges.iter().map(|charge| charge.thread).filter(Thread::is_runnable);
        let yet_to_run = runnable.filter(|thread| {
            thread.schedule().is_some_and(|Schedule { running, .. }| {
                running < *first_seen.entry(thread.id).or_insert(running) + QUICK_POLL
            })
        });
        yet_to_run.count() == 0
            && !matches!(ptrace::peek(Some(Duration::ZERO)), Event::Stopped(..))
            && self.is_relieved()
    }
}
