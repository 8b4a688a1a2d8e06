//! Recognising single instructions.

use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

/// The longest call, prefixes aside: `call [base + index + disp32]` with a REX byte.
pub(crate) const MAX_CALL_LENGTH: u64 = 8;

/// Where control goes after an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    SystemCall,
    Branch(u64),
    Jump(u64),
    /// A switch, a computed goto, or a tail call through a pointer.
    ComputedJump,
    Call,
    /// A return, or a tail call through the global offset table, which leaves the same stack.
    Return {
        arguments: u16,
    },
    Trap,
}

impl Flow {
    pub fn of(instruction: &Instruction) -> Self {
        let target = instruction.near_branch_target();
        match (instruction.flow_control(), instruction.code()) {
            (_, Code::Hlt | Code::Int3) | (FlowControl::Exception, _) => Self::Trap,
            (_, Code::Syscall) => Self::SystemCall,
            (_, Code::Retnq) => Self::Return { arguments: 0 },
            (_, Code::Retnq_imm16) => Self::Return { arguments: instruction.immediate16() },
            (_, Code::Call_rel32_64) if target == instruction.next_ip() => Self::Next,
            (_, Code::Call_rel32_64 | Code::Call_rm64) => Self::Call,
            (_, Code::Jmp_rm64) if instruction.is_ip_rel_memory_operand() => {
                Self::Return { arguments: 0 }
            }
            (_, Code::Jmp_rm64) => Self::ComputedJump,
            (FlowControl::ConditionalBranch, _) | (_, Code::Xbegin_rel32) => Self::Branch(target),
            (FlowControl::UnconditionalBranch, _) => Self::Jump(target),
            (FlowControl::Return | FlowControl::IndirectBranch | FlowControl::IndirectCall, _) => {
                Self::Trap
            }
            _ => Self::Next,
        }
    }
}

/// Whether assemblers and linkers fill the room between blocks with this.
pub(crate) fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// The instruction that starts `bytes`, which are at `address`.
pub(crate) fn decode(bytes: &[u8], address: u64) -> Instruction {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode()
}

/// Each way to read the end of `bytes`, which lies at `end`, as a call.
pub(crate) fn calls_ending(bytes: &[u8], end: u64) -> impl Iterator<Item = Instruction> {
    (2..=bytes.len()).filter_map(move |length| {
        let call = decode(&bytes[bytes.len() - length..], end.wrapping_sub(length as u64));
        (matches!(call.code(), Code::Call_rel32_64 | Code::Call_rm64) && call.len() == length)
            .then_some(call)
    })
}

/// Whether `after` goes on with the `rt_sigreturn` system call, given the bytes `before` it.
pub(crate) fn is_signal_return(before: &[u8], after: &[u8]) -> bool {
    const SYSCALL: &[u8] = &[0x0f, 0x05];
    // mov rax, 15 and mov eax, 15
    let loads: [&[u8]; 2] = [&[0x48, 0xc7, 0xc0, 15, 0, 0, 0], &[0xb8, 15, 0, 0, 0]];
    loads.into_iter().any(|load| {
        after.strip_prefix(load).is_some_and(|rest| rest.starts_with(SYSCALL))
            || before.ends_with(load) && after.starts_with(SYSCALL)
    })
}

/// The jump through the global offset table, if `bytes` start as a PLT stub does.
pub(crate) fn stub_jump(bytes: &[u8], address: u64) -> Option<Instruction> {
    let decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
    // mold's stubs load their index first.
    let is_preamble = |instruction: &Instruction| {
        instruction.mnemonic() == Mnemonic::Endbr64
            || instruction.code() == Code::Mov_r32_imm32
                && instruction.op0_register() == iced_x86::Register::R11D
    };
    let jump = decoder.into_iter().take(3).find(|instruction| !is_preamble(instruction))?;
    (jump.code() == Code::Jmp_rm64 && jump.is_ip_rel_memory_operand()).then_some(jump)
}
