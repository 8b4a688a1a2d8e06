//! The result of unwinding.

/// How a frame came to be on the stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    /// A call instruction ends at the address.
    Call,
    /// A signal handler returns here, to the trampoline that makes the `rt_sigreturn` call.
    SignalReturn,
    /// A signal arrived here: the address is that of the next instruction, after no call.
    Interrupted,
    /// A coroutine's first function returns here. The address was planted, as `makecontext` does.
    CoroutineExit,
}

/// One caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    /// Where it goes on.
    pub return_address: u64,
    /// Where on the stack that address is kept.
    pub slot: u64,
    /// What put it there.
    pub kind: FrameKind,
}

/// Why there are no more frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum End {
    /// The first frame of the thread or coroutine was reached.
    FirstFrame,
    /// No method could tell where the caller is.
    NoRule,
    /// The rule needs memory that cannot be read or a register whose value is lost.
    Unreadable,
    /// The word that should be a return address is not one.
    BadReturnAddress,
    /// The frames lead in a circle.
    Loop,
    /// There are more than [`MAX_FRAMES`](crate::MAX_FRAMES).
    TooDeep,
}

/// A thread's callers.
#[derive(Debug, Clone, Copy)]
pub struct Stack<'a> {
    /// Innermost first. The function that is running is not among them.
    pub frames: &'a [Frame],
    /// What lies beyond the last.
    pub end: End,
}

impl Stack<'_> {
    /// Whether the frames go all the way to the first one of the thread or coroutine.
    pub fn is_complete(&self) -> bool {
        self.end == End::FirstFrame
    }
}
