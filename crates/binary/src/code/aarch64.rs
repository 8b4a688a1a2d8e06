//! AArch64's branches. Every instruction is four bytes, so nothing else needs decoding.

use super::{Flow, Instruction};
use crate::LinkedAddress;

pub(super) fn sweep(bytes: &[u8], start: LinkedAddress) -> Vec<Instruction> {
    let words = (start.0..).step_by(4).zip(bytes.as_chunks().0);
    let instruction = |(address, &word)| Instruction {
        address: LinkedAddress(address),
        length: 4,
        flow: decode(u32::from_le_bytes(word)).0,
    };
    words.map(instruction).collect()
}

/// Where the direct branch at the start of `bytes` goes.
pub(super) fn target(bytes: &[u8], address: LinkedAddress) -> LinkedAddress {
    let words = bytes.first_chunk().map_or(0, |&word| decode(u32::from_le_bytes(word)).1);
    LinkedAddress(address.0.wrapping_add_signed(4 * i64::from(words)))
}

/// The flow and, for a direct branch, its distance in instructions.
fn decode(word: u32) -> (Flow, i32) {
    let signed = |lowest: u32, bits: u32| (word << (32 - lowest - bits)) as i32 >> (32 - bits);
    match word >> 24 {
        0x14..=0x17 => (Flow::Jump, signed(0, 26)),
        0x94..=0x97 => (Flow::Call, signed(0, 26)),
        // b.cond, cbz and cbnz; then tbz and tbnz.
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => (Flow::ConditionalJump, signed(5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => (Flow::ConditionalJump, signed(5, 14)),
        // To a register, with or without pointer authentication.
        0xd6 | 0xd7 => match word >> 21 & 7 {
            0 => (Flow::IndirectJump, 0),
            1 => (Flow::IndirectCall, 0),
            _ => (Flow::Return, 0),
        },
        _ => (Flow::Next, 0),
    }
}
