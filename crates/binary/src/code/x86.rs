//! x86-64 instruction boundaries.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};

use super::{Flow, Instruction};
use crate::LinkedAddress;

pub(super) fn sweep(bytes: &[u8], start: LinkedAddress) -> Vec<Instruction> {
    let mut instructions = Vec::with_capacity(bytes.len() / 3);
    let mut decoder = Decoder::new(64, bytes, DecoderOptions::NO_INVALID_CHECK);
    let mut decoded = iced_x86::Instruction::default();
    while decoder.can_decode() {
        let position = decoder.position();
        decoder.decode_out(&mut decoded);
        if decoded.is_invalid() {
            // Data among the code: try again at the next byte.
            if decoder.set_position(position + 1).is_err() {
                break;
            }
            continue;
        }
        instructions.push(Instruction {
            address: LinkedAddress(start.0 + position as u64),
            length: decoded.len() as u8,
            flow: flow(&decoded),
        });
    }
    instructions
}

/// Where the direct branch at the start of `bytes` goes.
pub(super) fn target(bytes: &[u8], address: LinkedAddress) -> LinkedAddress {
    let mut decoder = Decoder::with_ip(64, bytes, address.0, DecoderOptions::NO_INVALID_CHECK);
    LinkedAddress(decoder.decode().near_branch_target())
}

fn flow(instruction: &iced_x86::Instruction) -> Flow {
    match instruction.flow_control() {
        FlowControl::ConditionalBranch => Flow::ConditionalJump,
        FlowControl::UnconditionalBranch => Flow::Jump,
        FlowControl::IndirectBranch => Flow::IndirectJump,
        // The decoder counts `syscall` and its like as calls.
        FlowControl::Call if instruction.mnemonic() == Mnemonic::Call => Flow::Call,
        FlowControl::IndirectCall => Flow::IndirectCall,
        FlowControl::Return => Flow::Return,
        _ => Flow::Next,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_byte_is_skipped_and_a_system_call_falls_through() {
        let bytes = [0x0f, 0x05, 0x06, 0xff, 0xd0, 0x74, 0x00, 0xff, 0xe0, 0xc3, 0xe8];
        let found: Vec<_> = sweep(&bytes, LinkedAddress(16))
            .iter()
            .map(|instruction| (instruction.address.0, instruction.flow))
            .collect();
        use Flow::*;
        let expected = [
            (16, Next),
            (19, IndirectCall),
            (21, ConditionalJump),
            (23, IndirectJump),
            (25, Return),
        ];
        assert_eq!(found, expected);
    }
}
