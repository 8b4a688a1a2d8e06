//! The stack with which a function is entered. Some are not simply called.

use iced_x86::{Code, Instruction, InstructionInfoFactory, Mnemonic, Register};

use super::machine::{State, clears_frame_pointer};
use crate::elf::Elf;
use crate::instruction::{Flow, is_padding};

/// What a PLT stub pushes for the resolver: the symbol's index and the library's handle.
const RESOLVER_ARGUMENTS: i32 = 16;
const MAX_RESOLVER_LENGTH: usize = 100;

pub(super) fn state_at(elf: &Elf, entry: u64) -> State {
    let mut state = State::at_depth(if is_resolver(elf, entry) { RESOLVER_ARGUMENTS } else { 0 });
    state.is_first_frame = is_process_start(elf, entry) || is_coroutine_start(elf, entry);
    state
}

fn instructions(elf: &Elf, start: u64) -> impl Iterator<Item = Instruction> {
    std::iter::successors(Some(elf.decode(start)), |last| Some(elf.decode(last.next_ip())))
}

/// Some linkers give a library an entry point that means nothing, so the code must also look the
/// part: it marks the first frame, or passes on the stack that the kernel made.
fn is_process_start(elf: &Elf, address: u64) -> bool {
    elf.entry_point() == Some(address)
        && instructions(elf, address).take(3).any(|instruction| {
            clears_frame_pointer(&instruction)
                || is_move(&instruction, Register::RDI, Register::RSP)
        })
}

/// Fiber libraries start a stack with a stub that marks the first frame, calls, and traps.
fn is_coroutine_start(elf: &Elf, entry: u64) -> bool {
    let mut flows = instructions(elf, entry).take(8).map(|instruction| Flow::of(&instruction));
    instructions(elf, entry).take(2).any(|instruction| clears_frame_pointer(&instruction))
        && !has_prologue(elf, entry)
        && flows.find(|&flow| flow != Flow::Next) == Some(Flow::Call)
        && flows.next() == Some(Flow::Trap)
}

/// The dynamic linker's resolver keeps its frame in `rbx`, and runs straight to a jump before
/// which it drops more than it pushed.
fn is_resolver(elf: &Elf, entry: u64) -> bool {
    if !instructions(elf, entry).take(3).any(|i| is_move(&i, Register::RBX, Register::RSP)) {
        return false;
    }
    let (mut state, mut info) = (State::new(), InstructionInfoFactory::new());
    for instruction in instructions(elf, entry).take(MAX_RESOLVER_LENGTH) {
        match Flow::of(&instruction) {
            Flow::Next => state.execute(&instruction, &mut info),
            Flow::Call => state.pass_call(),
            flow => {
                return flow == Flow::ComputedJump && state.depth() == Some(-RESOLVER_ARGUMENTS);
            }
        }
    }
    false
}

/// Whether the function at `entry` starts by making a frame.
pub(crate) fn has_prologue(elf: &Elf, entry: u64) -> bool {
    let mut straight = instructions(elf, entry).take(4).take_while(|i| Flow::of(i) == Flow::Next);
    straight.any(|instruction| {
        instruction.code() == Code::Push_r64
            || matches!(instruction.mnemonic(), Mnemonic::Sub | Mnemonic::Lea)
                && instruction.op0_register() == Register::RSP
    })
}

/// Whether the code at `address`, padding aside, is `push rbp; mov rbp, rsp`.
pub(super) fn sets_frame_pointer(elf: &Elf, address: u64) -> bool {
    let is_filler = |i: &Instruction| is_padding(i) || i.mnemonic() == Mnemonic::Endbr64;
    let mut code = instructions(elf, address).take(20).skip_while(is_filler);
    code.next().is_some_and(|i| i.code() == Code::Push_r64 && i.op0_register() == Register::RBP)
        && code.next().is_some_and(|i| is_move(&i, Register::RBP, Register::RSP))
}

fn is_move(instruction: &Instruction, to: Register, from: Register) -> bool {
    instruction.mnemonic() == Mnemonic::Mov
        && (instruction.op0_register(), instruction.op1_register()) == (to, from)
}
