//! The few instructions that cannot run as themselves, most since they touch more than one place.

use std::arch::x86_64::__cpuid_count;

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::memory::Memory;
use crate::state::{DIRECTION_FLAG, RAX, RBX, RCX, RDI, RDX, RSI, STATUS_FLAGS};
use crate::{CpuState, End, PAGE_SIZE};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    String,
    /// `bt` and its kin, with a bit number in a register, which may lie beyond the operand.
    BitTest,
    /// A gather or a scatter.
    Vectored,
    Cpuid,
    /// `rdtsc` and `rdtscp`. The time is assumed to be what it is now.
    Time,
}

pub fn run(
    kind: Kind,
    instruction: &Instruction,
    state: &mut CpuState,
    memory: &mut Memory<'_>,
) -> Result<(), End> {
    match kind {
        Kind::String => string(instruction, state, memory),
        Kind::BitTest => bit_test(instruction, state, memory),
        Kind::Vectored => vectored(instruction, state, memory),
        Kind::Time => {
            let time = super::arena::time_stamp();
            (state.general[RAX], state.general[RDX]) = (time & 0xffff_ffff, time >> 32);
            if instruction.mnemonic() == Mnemonic::Rdtscp {
                // The number of the CPU, which can change at any time anyway.
                state.general[RCX] = 0;
            }
            Ok(())
        }
        Kind::Cpuid => {
            let leaf = __cpuid_count(state.general[RAX] as u32, state.general[RCX] as u32);
            for (register, value) in
                [(RAX, leaf.eax), (RBX, leaf.ebx), (RCX, leaf.ecx), (RDX, leaf.edx)]
            {
                state.general[register] = value.into();
            }
            Ok(())
        }
    }
}

/// The address of an operand, or of one element of a vectored one.
fn address(
    instruction: &Instruction,
    operand: u32,
    element: usize,
    state: &CpuState,
) -> Result<u64, End> {
    let value = |register: Register, element: usize, size: usize| match register {
        Register::FS => Some(state.fs_base),
        Register::GS => Some(state.gs_base),
        _ if register.is_segment_register() => Some(0),
        _ if register.is_gpr() => Some(state.general[register.full_register().number()]),
        _ => Some(integer(&state.vector(register.number())[element * size..][..size])),
    };
    instruction.virtual_address(operand, element, value).ok_or(End::Unlisted)
}

fn integer(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn string(
    instruction: &Instruction,
    state: &mut CpuState,
    memory: &mut Memory<'_>,
) -> Result<(), End> {
    let size = instruction.memory_size().size();
    let operands = [instruction.op0_kind(), instruction.op1_kind()];
    let repeats = instruction.has_rep_prefix() || instruction.has_repne_prefix();
    let compares = instruction.rflags_modified() != 0;
    let backwards = state.flags & DIRECTION_FLAG != 0;
    let mut left = if repeats { state.general[RCX] } else { 1 };
    let mut buffer = [0; PAGE_SIZE];
    while left > 0 {
        // Whole runs can be moved at once, unless the source would see what the run writes.
        let distance = state.general[RDI].wrapping_sub(state.general[RSI]);
        let run = match operands {
            _ if compares || backwards => 1,
            [OpKind::MemoryESRDI, OpKind::Register] => u64::MAX,
            [OpKind::MemoryESRDI, _] if instruction.segment_prefix() == Register::None => {
                (distance / size as u64).max(1)
            }
            _ => 1,
        };
        let count = run.min(left).min((PAGE_SIZE / size) as u64);
        let bytes = &mut buffer[..count as usize * size];
        let mut load = |operand: u32, bytes: &mut [u8]| match operands[operand as usize] {
            OpKind::Register => {
                let value = state.general[RAX].to_le_bytes();
                match size {
                    1 => bytes.fill(value[0]),
                    _ => {
                        bytes.chunks_mut(size).for_each(|slot| slot.copy_from_slice(&value[..size]))
                    }
                }
                Ok(())
            }
            _ => memory.read(address(instruction, operand, 0, state)?, bytes),
        };
        load(1, bytes)?;
        let mut is_done = false;
        if compares {
            let right = integer(bytes);
            load(0, bytes)?;
            let left = integer(bytes);
            state.flags = state.flags & !STATUS_FLAGS | comparison_flags(left, right, size);
            is_done = (left == right) == instruction.has_repne_prefix();
        } else if operands[0] == OpKind::Register {
            let kept = if size < 4 { state.general[RAX] >> (8 * size) << (8 * size) } else { 0 };
            state.general[RAX] = kept | integer(bytes);
        } else {
            memory.write(state.general[RDI], bytes)?;
        }
        let step = if backwards { -(bytes.len() as i64) } else { bytes.len() as i64 };
        for (kind, register) in [(OpKind::MemorySegRSI, RSI), (OpKind::MemoryESRDI, RDI)] {
            if operands.contains(&kind) {
                state.general[register] = state.general[register].wrapping_add_signed(step);
            }
        }
        left -= count;
        if repeats {
            state.general[RCX] = left;
        }
        if is_done {
            break;
        }
    }
    Ok(())
}

/// The status flags after `cmp left, right`.
fn comparison_flags(left: u64, right: u64, size: usize) -> u64 {
    let difference = left.wrapping_sub(right);
    let sign = |value: u64| value >> (8 * size - 1) & 1;
    u64::from(left < right)
        | u64::from((difference as u8).count_ones().is_multiple_of(2)) << 2
        | (left ^ right ^ difference) & 0x10
        | u64::from(left == right) << 6
        | sign(difference) << 7
        | sign((left ^ right) & (left ^ difference)) << 11
}

fn bit_test(
    instruction: &Instruction,
    state: &mut CpuState,
    memory: &mut Memory<'_>,
) -> Result<(), End> {
    let register = instruction.op1_register();
    let unused = 64 - 8 * register.size();
    let bit = (state.general[register.full_register().number()] << unused) as i64 >> unused;
    let place = address(instruction, 0, 0, state)?.wrapping_add_signed(bit >> 3);
    let (mut byte, mask) = ([0], 1 << (bit & 7));
    memory.read(place, &mut byte)?;
    state.flags = state.flags & !1 | u64::from(byte[0] & mask != 0);
    byte[0] = match instruction.mnemonic() {
        Mnemonic::Bts => byte[0] | mask,
        Mnemonic::Btr => byte[0] & !mask,
        Mnemonic::Btc => byte[0] ^ mask,
        _ => return Ok(()),
    };
    memory.write(place, &mut byte)
}

fn vectored(
    instruction: &Instruction,
    state: &mut CpuState,
    memory: &mut Memory<'_>,
) -> Result<(), End> {
    let gathers = instruction.op0_kind() == OpKind::Register;
    let data = instruction.op_register(u32::from(!gathers));
    let size = instruction.memory_size().size();
    let index_size = if instruction.is_vsib64() { 8 } else { 4 };
    let elements = (data.size() / size).min(instruction.memory_index().size() / index_size);
    // AVX2 keeps the mask in the sign bits of a third operand.
    let mask =
        if instruction.has_op_mask() { instruction.op_mask() } else { instruction.op2_register() };
    let is_selected = |element: usize| match mask.is_k() {
        true => state.mask(mask.number()) >> element & 1 == 1,
        false => state.vector(mask.number())[(element + 1) * size - 1] >> 7 == 1,
    };
    let mut value = state.vector(data.number());
    for element in (0..elements).filter(|&element| is_selected(element)) {
        let place = address(instruction, u32::from(gathers), element, state)?;
        let bytes = &mut value[element * size..][..size];
        if gathers { memory.read(place, bytes)? } else { memory.write(place, bytes)? }
    }
    if gathers {
        value[elements * size..].fill(0);
        state.set_vector(data.number(), &value);
    }
    match mask.is_k() {
        true => state.set_mask(mask.number(), 0),
        false => state.set_vector(mask.number(), &[0; 64]),
    }
    Ok(())
}
