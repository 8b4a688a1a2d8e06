//! The true callers of a thread, known from watching every call that the CPU makes.

use std::collections::BTreeMap;

use runahead_unwind::{Frame, FrameKind};

/// The programs keep their stacks further apart than this, and their frames smaller.
const STACK_DISTANCE: u64 = 4 << 20;
/// They leave no more stack than this at once. An alternate stack may lie just beyond.
const LONGEST_JUMP: u64 = 256 << 10;

/// Return addresses, innermost first.
pub type Callers = Vec<(u64, FrameKind)>;

/// The callers at each live return address, by its place on any of the thread's stacks.
#[derive(Default)]
pub struct Shadow(BTreeMap<u64, Callers>);

impl Shadow {
    /// Starts from frames that were there before watching began.
    pub fn with(frames: &[Frame]) -> Self {
        Self((0..frames.len()).map(|i| (frames[i].slot, callers_of(&frames[i..]))).collect())
    }

    pub fn callers(&self, sp: u64) -> Callers {
        self.0
            .range(sp..sp + STACK_DISTANCE)
            .next()
            .map(|entry| entry.1.clone())
            .unwrap_or_default()
    }

    /// Notes that `new` came on top of the callers at `old_sp`.
    pub fn push(&mut self, old_sp: u64, slot: u64, new: &[(u64, FrameKind)]) {
        self.0.insert(slot, [new, &self.callers(old_sp)].concat());
    }

    /// Forgets the frames that the stack pointer has left, and tells whether there were any.
    pub fn release(&mut self, sp: u64) -> bool {
        self.0.extract_if(sp - LONGEST_JUMP..sp, |_, _| true).count() > 0
    }
}

/// No instruction pushes a coroutine's planted return address, so it is left out.
pub fn callers_of(frames: &[Frame]) -> Callers {
    let pushed = frames.iter().filter(|frame| frame.kind != FrameKind::CoroutineExit);
    pushed.map(|frame| (frame.return_address, frame.kind)).collect()
}
