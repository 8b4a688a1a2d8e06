//! The loop over frames.

use crate::cache::RuleCache;
use crate::generated::GeneratedCode;
use crate::registers::{FrameRegisters, RSP, Reg};
use crate::rule::{Position, Rule};
use crate::{AddressSpace, End, Frame, FrameKind, Registers, Stack, frame_pointer};

/// The deepest stack that is followed to its end: the usual 8 MiB, full of the smallest frames.
pub const MAX_FRAMES: usize = 1 << 19;

/// How often a caller may lie below its callee, as it can where a thread changed stacks.
const MAX_STACK_SWITCHES: usize = 256;

/// Unwinds one stack at a time, and remembers a rule for each address that it meets.
#[derive(Default)]
pub struct Unwinder {
    cache: RuleCache,
    generated: GeneratedCode,
    frames: Vec<Frame>,
    switches: Vec<u64>,
}

impl Unwinder {
    /// An unwinder with an empty cache.
    pub fn new() -> Self {
        Self::default()
    }

    /// The callers of the thread that is stopped with `registers`. Once the addresses have been
    /// met before, this does not allocate.
    pub fn unwind(&mut self, registers: &Registers, space: &mut impl AddressSpace) -> Stack<'_> {
        self.frames.clear();
        self.switches.clear();
        let end = self.collect(FrameRegisters::new(registers), space);
        Stack { frames: &self.frames, end }
    }

    fn collect(&mut self, mut registers: FrameRegisters, space: &mut impl AddressSpace) -> End {
        let generation = space.generation();
        let mut position = Position::Before;
        // The slot that `registers.pc` came from. The frame counts once its rule has validated it.
        let mut pending = None;
        loop {
            let (pc, sp) = (registers.pc, registers.sp());
            let Some(mut rule) = self.cache.rule(pc, position, generation, space) else {
                return End::BadReturnAddress;
            };
            let generated;
            if let Rule::Generated = rule {
                generated = self.generated.rule(pc, position, space);
                rule = &generated;
            }
            if let Some(slot) = pending {
                let kind = match (position, rule) {
                    (Position::Before, _) => FrameKind::Interrupted,
                    (_, Rule::NotAReturnAddress) => return End::BadReturnAddress,
                    (_, Rule::SignalReturn) => FrameKind::SignalReturn,
                    (_, Rule::CoroutineExit) => FrameKind::CoroutineExit,
                    _ => FrameKind::Call,
                };
                if self.frames.len() == MAX_FRAMES {
                    return End::TooDeep;
                }
                self.frames.push(Frame { return_address: pc, slot, kind });
            }
            position = Position::InCall;
            pending = match rule {
                Rule::Plain(layout) => layout.apply(&mut registers, space),
                Rule::General(layout) => layout.apply(&mut registers, space),
                Rule::SignalReturn => {
                    position = Position::Before;
                    leave_signal(&mut registers, space)
                }
                Rule::FirstFrame | Rule::CoroutineExit => return End::FirstFrame,
                Rule::NotAReturnAddress | Rule::Generated | Rule::Unknown => {
                    let Some(slot) = frame_pointer::step(&mut registers, space) else {
                        return End::NoRule;
                    };
                    Some(slot)
                }
            };
            if pending.is_none() {
                return End::Unreadable;
            }
            if registers.sp() <= sp {
                if self.switches.len() == MAX_STACK_SWITCHES || self.switches.contains(&sp) {
                    return End::Loop;
                }
                self.switches.push(sp);
            }
        }
    }
}

/// Takes the registers from the `ucontext_t` at the stack pointer, and gives the slot of the pc.
fn leave_signal(registers: &mut FrameRegisters, space: &mut impl AddressSpace) -> Option<u64> {
    /// `uc_mcontext` follows the flags, the link and the alternate stack's description.
    const CONTEXT_OFFSET: u64 = 40;
    /// The order of the kernel's `struct sigcontext`, where `rsp` and `rip` come next.
    const ORDER: [Reg; 15] = [8, 9, 10, 11, 12, 13, 14, 15, 7, 6, 5, 3, 2, 0, 1];
    let context = registers.sp().wrapping_add(CONTEXT_OFFSET);
    let slot = |index: u64| context.wrapping_add(8 * index);
    for (index, register) in (0..).zip(ORDER) {
        registers.set_slot(register, slot(index));
    }
    registers.set(RSP, space.read_word(slot(15))?);
    registers.pc = space.read_word(slot(16))?;
    Some(slot(16))
}
