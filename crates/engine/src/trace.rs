//! What a burst returns.

use std::time::Duration;

use crate::CpuState;

/// How control leaves a [`Segment`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// To the next instruction, with no branch taken.
    FallThrough,
    /// By a direct jump, conditional or not.
    Jump,
    /// By a jump through a register or memory.
    IndirectJump,
    /// By a call of either kind.
    Call,
    /// By a return.
    Return,
}

impl Exit {
    const ALL: [Self; 5] =
        [Self::FallThrough, Self::Jump, Self::IndirectJump, Self::Call, Self::Return];
}

/// Instructions that run in sequence, and the way out of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Segment {
    /// The start of the first instruction.
    pub first: u64,
    /// The start of the last.
    pub last: u64,
    /// The end of the last.
    pub end: u64,
    /// How many there are.
    pub instructions: u8,
    /// What the last one does.
    pub exit: Exit,
}

impl Segment {
    pub(crate) fn pack(&self) -> [u64; 2] {
        let (last, end) = (self.last - self.first, self.end - self.first);
        let rest = u64::from(self.instructions) << 32 | (self.exit as u64) << 40;
        [self.first, last | end << 16 | rest]
    }

    pub(crate) fn unpack([first, rest]: [u64; 2]) -> Option<Self> {
        let (last, end) = (rest & 0xffff, rest >> 16 & 0xffff);
        (last < end).then_some(())?;
        Some(Self {
            end: first.checked_add(end)?,
            last: first + last,
            first,
            instructions: (rest >> 32) as u8,
            exit: *Exit::ALL.get((rest >> 40) as usize)?,
        })
    }
}

/// One run of one segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Step {
    /// An index into [`Trace::segments`].
    pub segment: u32,
    /// The low half of the stack pointer afterwards.
    pub sp: u32,
}

/// Why a burst ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// It ran its full length.
    Full,
    /// The next instruction enters the kernel.
    SystemCall,
    /// The next result cannot be known, such as a random number.
    Unknowable,
    /// The thread waits for another one.
    Spinning,
    /// The next instruction is not on the allow-list.
    Unlisted,
    /// An instruction traps.
    Trap,
    /// An instruction needs memory that is not mapped for it, or cannot be copied.
    Memory,
    /// The thread changes code that it runs.
    CodeChanged,
    /// It touched as many pages as a burst may.
    PageLimit,
    /// It took as long as a burst may.
    TimeLimit,
    /// There is no room for more translations.
    CacheFull,
}

impl End {
    pub(crate) const ALL: [Self; 11] = [
        Self::Full,
        Self::SystemCall,
        Self::Unknowable,
        Self::Spinning,
        Self::Unlisted,
        Self::Trap,
        Self::Memory,
        Self::CodeChanged,
        Self::PageLimit,
        Self::TimeLimit,
        Self::CacheFull,
    ];

    /// The name under which recordings count it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full length",
            Self::SystemCall => "system call",
            Self::Unknowable => "unknowable result",
            Self::Spinning => "spin loop",
            Self::Unlisted => "unlisted instruction",
            Self::Trap => "trap",
            Self::Memory => "unreadable memory",
            Self::CodeChanged => "self-modifying code",
            Self::PageLimit => "page limit",
            Self::TimeLimit => "time limit",
            Self::CacheFull => "code cache full",
        }
    }
}

/// The path that a thread is about to take.
#[derive(Debug, Clone, Copy)]
pub struct Trace<'a> {
    /// Every segment translated so far. The list only grows while `epoch` stays the same.
    pub segments: &'a [Segment],
    /// Changes when the engine forgets its translations.
    pub epoch: u64,
    /// The path.
    pub steps: &'a [Step],
    /// Why it goes no further.
    pub end: End,
    /// The registers after the last step, unless the burst ended inside a segment or assumed a
    /// result that the thread will not get exactly.
    pub state: Option<&'a CpuState>,
    /// How many pages it touched.
    pub pages: usize,
    /// The time spent in translated code.
    pub run_time: Duration,
}
