//! The walk from an address onward, until some path returns. It needs nothing but the code.

use std::collections::VecDeque;

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic};
use rustc_hash::FxHashSet;

use super::machine::{State, Sum};
use crate::instruction::Flow;
use crate::registers::RSP;
use crate::rule::{Layout, Position};

const MAX_STEPS: usize = 8192;

#[derive(Clone)]
struct Path {
    address: u64,
    state: State,
    /// The stack pointer at the last call passed.
    at_call: Option<Sum>,
}

impl Path {
    /// Had a call on the way not returned, the path would have run on into the next function,
    /// whose return would be off the ABI's alignment by 8.
    fn is_aligned(&self) -> bool {
        self.at_call.zip(self.state.get(RSP).sum()).is_none_or(|(call, sp)| {
            call.base != sp.base || sp.offset.wrapping_sub(call.offset).rem_euclid(16) == 8
        })
    }
}

/// The frame at `start`. A path may go on behind a call or a computed jump only if `may_pass`
/// allows it, and only when all surer paths have failed.
pub(crate) fn to_return(
    start: u64,
    position: Position,
    mut decode: impl FnMut(u64) -> Instruction,
    mut may_pass: impl FnMut(&Instruction) -> bool,
) -> Option<Layout> {
    let mut first = Path { address: start, state: State::new(), at_call: None };
    if position == Position::InCall {
        first.state.pass_call();
        first.at_call = first.state.get(RSP).sum();
    }
    let (mut paths, mut behind_tables) = (VecDeque::from([first]), Vec::new());
    let (mut seen, mut info) = (FxHashSet::default(), InstructionInfoFactory::new());
    while let Some(mut path) = paths.pop_front().or_else(|| behind_tables.pop()) {
        while seen.len() < MAX_STEPS && seen.insert(path.address) {
            let instruction = decode(path.address);
            path.address = instruction.next_ip();
            match Flow::of(&instruction) {
                Flow::SystemCall if path.state.is_about_to_exit() => break,
                Flow::Next | Flow::SystemCall => path.state.execute(&instruction, &mut info),
                Flow::Jump(target) => path.address = target,
                Flow::Branch(address) => {
                    paths.push_front(Path { address, ..path.clone() });
                    path.state.pass_branch(&instruction);
                }
                Flow::Call => {
                    if may_pass(&instruction) {
                        path.state.pass_call();
                        path.at_call = path.state.get(RSP).sum();
                        paths.push_back(path);
                    }
                    break;
                }
                // What follows is a case of the switch, or the next function after a tail call.
                // Either way it starts with the same stack.
                Flow::ComputedJump => {
                    if may_pass(&instruction) {
                        while decode(path.address).mnemonic() == Mnemonic::Int3
                            && path.address.wrapping_sub(instruction.ip()) < 64
                        {
                            path.address = path.address.wrapping_add(1);
                        }
                        behind_tables.push(path);
                    }
                    break;
                }
                Flow::Return { arguments } => match path.state.layout_at_start(arguments) {
                    Some(layout) if path.is_aligned() => return Some(layout),
                    _ => break,
                },
                Flow::Trap => break,
            }
        }
    }
    None
}

/// Whether the code at `start` is a short stub that only calls out and halts, like those that
/// `makecontext` and Boost.Context leave as the return address of a coroutine's first function.
pub(crate) fn is_coroutine_exit(start: u64, mut decode: impl FnMut(u64) -> Instruction) -> bool {
    let (mut address, mut follows_call) = (start, false);
    for _ in 0..12 {
        let instruction = decode(address);
        follows_call = match Flow::of(&instruction) {
            Flow::Trap => return follows_call && instruction.mnemonic() == Mnemonic::Hlt,
            Flow::Call => true,
            Flow::Next | Flow::Branch(_) => false,
            _ => return false,
        };
        address = instruction.next_ip();
    }
    false
}
