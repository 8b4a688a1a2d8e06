//! The allow-list: sorts instructions into the kinds that the translator has a case for.

use iced_x86::{
    Code, CpuidFeature as Feature, FlowControl, Instruction, InstructionInfoFactory, Mnemonic,
    OpAccess, OpKind, Register,
};

use crate::End;
use crate::worker::emulate;
use crate::worker::memory::Access;

/// The general registers that an instruction uses, as bit sets.
#[derive(Debug, Clone, Copy, Default)]
pub struct Uses {
    /// Read or written, other than to form the address.
    pub any: u16,
    pub written: u16,
    /// It names `ah`, `bh`, `ch` or `dh`, which cannot be encoded beside `r8` to `r15`.
    pub has_high_byte: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    /// It has no effect on the guest.
    Nothing,
    /// It runs as itself, with its memory operand, if it has one, redirected.
    Native(Uses, Option<Access>),
    /// `lea` from `rip`.
    LoadAddress,
    Push,
    Pop,
    Leave,
    Emulated(emulate::Kind),
    ConditionalJump,
    Jump,
    Call,
    Return,
}

pub fn classify(
    instruction: &Instruction,
    factory: &mut InstructionInfoFactory,
) -> Result<Kind, End> {
    use {Code as C, Mnemonic as M};
    Ok(match (instruction.code(), instruction.mnemonic()) {
        (C::Push_r64 | C::Push_rm64 | C::Pushq_imm8 | C::Pushq_imm32, _) => Kind::Push,
        (C::Pop_r64 | C::Pop_rm64, _) => Kind::Pop,
        (C::Leaveq, _) => Kind::Leave,
        (C::Jmp_rel8_64 | C::Jmp_rel32_64 | C::Jmp_rm64, _) => Kind::Jump,
        (C::Call_rel32_64 | C::Call_rm64, _) => Kind::Call,
        (C::Retnq | C::Retnq_imm16, _) => Kind::Return,
        _ if instruction.flow_control() == FlowControl::ConditionalBranch
            && instruction.op0_kind() == OpKind::NearBranch64 =>
        {
            Kind::ConditionalJump
        }
        (C::Lea_r32_m | C::Lea_r64_m, _) if instruction.is_ip_rel_memory_operand() => {
            Kind::LoadAddress
        }
        // `rdssp` does nothing without a shadow stack, and the unwinder asks with it.
        (_, M::Nop | M::Reservednop | M::Endbr64 | M::Endbr32 | M::Rdsspd | M::Rdsspq)
        | (_, M::Lfence | M::Mfence | M::Sfence | M::Serialize | M::Cldemote)
        | (_, M::Clflush | M::Clflushopt | M::Clwb | M::Prefetch | M::Prefetchw | M::Prefetchwt1)
        | (_, M::Prefetchnta | M::Prefetcht0 | M::Prefetcht1 | M::Prefetcht2)
        | (_, M::Prefetchit0 | M::Prefetchit1) => Kind::Nothing,
        (_, M::Syscall | M::Sysenter | M::Int) => return Err(End::SystemCall),
        (_, M::Pause | M::Umwait | M::Tpause | M::Mwaitx) => return Err(End::Spinning),
        (_, M::Rdpid | M::Rdpmc | M::Rdrand | M::Rdseed | M::Lsl | M::Xbegin) => {
            return Err(End::Unknowable);
        }
        (_, M::Ud0 | M::Ud1 | M::Ud2 | M::Int1 | M::Int3 | M::Hlt | M::INVALID) => {
            return Err(End::Trap);
        }
        (_, M::Rdtsc | M::Rdtscp) => Kind::Emulated(emulate::Kind::Time),
        (_, M::Cpuid) => Kind::Emulated(emulate::Kind::Cpuid),
        _ if !is_listed(instruction) => return Err(End::Unlisted),
        (_, M::Bt | M::Btc | M::Btr | M::Bts)
            if instruction.op0_kind() == OpKind::Memory
                && instruction.op1_kind() == OpKind::Register =>
        {
            Kind::Emulated(emulate::Kind::BitTest)
        }
        _ if instruction.is_vsib() => Kind::Emulated(emulate::Kind::Vectored),
        _ if instruction.is_string_instruction() => {
            let is_64_bit = |kind| {
                matches!(kind, OpKind::Register | OpKind::MemorySegRSI | OpKind::MemoryESRDI)
            };
            if !instruction.op_kinds().all(is_64_bit) {
                return Err(End::Unlisted);
            }
            Kind::Emulated(emulate::Kind::String)
        }
        _ => native(instruction, factory).ok_or(End::Unlisted)?,
    })
}

/// Whether it computes and does nothing else, going by its extension.
fn is_listed(instruction: &Instruction) -> bool {
    use {Feature::*, Mnemonic as M};
    #[rustfmt::skip]
    let computes = |feature: &Feature| matches!(feature,
        INTEL8086 | INTEL186 | INTEL386 | INTEL486 | X64 | CMOV | CX8 | CMPXCHG16B | MOVBE
        | POPCNT | LZCNT | BMI1 | BMI2 | ADX | FPU | FPU287 | FPU387 | FXSR | MMX
        | SSE | SSE2 | SSE3 | SSSE3 | SSE4_1 | SSE4_2 | SSE4A | AVX | AVX2 | F16C | FMA | FMA4 | XOP | TBM
        | AES | VAES | PCLMULQDQ | VPCLMULQDQ | SHA | SHA512 | SM3 | SM4 | GFNI
        | AVX_VNNI | AVX_VNNI_INT8 | AVX_VNNI_INT16 | AVX_IFMA | AVX_NE_CONVERT
        | AVX512F | AVX512VL | AVX512BW | AVX512CD | AVX512DQ | AVX512_BF16 | AVX512_BITALG
        | AVX512_FP16 | AVX512_IFMA | AVX512_VBMI | AVX512_VBMI2 | AVX512_VNNI
        | AVX512_VP2INTERSECT | AVX512_VPOPCNTDQ);
    let is_excluded = matches!(
        instruction.mnemonic(),
        M::Xlatb
            | M::Lss
            | M::Lfs
            | M::Lgs
            | M::Sgdt
            | M::Sidt
            | M::Sldt
            | M::Str
            | M::Smsw
            | M::Lar
            | M::Rsm
    );
    (instruction.cpuid_features().iter().all(computes) || instruction.mnemonic() == M::Xgetbv)
        && instruction.flow_control() == FlowControl::Next
        && !(is_excluded || instruction.is_privileged() || instruction.is_stack_instruction())
}

/// Accepts an instruction whose only effects are on data registers and one explicit operand.
fn native(instruction: &Instruction, factory: &mut InstructionInfoFactory) -> Option<Kind> {
    let mut memory = None;
    let mut uses = Uses::default();
    for operand in 0..instruction.op_count() {
        match instruction.op_kind(operand) {
            OpKind::Register => {
                let register = instruction.op_register(operand);
                let is_data = register.is_gpr() || register.is_vector_register() || register.is_k();
                (is_data || register.is_st() || register.is_mm()).then_some(())?;
                uses.has_high_byte |= (Register::AH..=Register::BH).contains(&register);
            }
            OpKind::Memory => memory = Some(operand),
            _ => instruction.try_immediate(operand).map(drop).ok()?,
        }
    }
    // Without its base and index, what is left are the registers that it uses as data.
    let mut bare = *instruction;
    let is_lea = instruction.mnemonic() == Mnemonic::Lea;
    if is_lea {
        (!instruction.is_ip_rel_memory_operand()).then_some(())?;
        memory = None;
    } else if memory.is_some() {
        bare.set_memory_base(Register::None);
        bare.set_memory_index(Register::None);
    }
    let info = factory.info(&bare);
    (info.used_memory().len() == usize::from(memory.is_some())).then_some(())?;
    for used in info.used_registers().iter().filter(|used| used.register().is_gpr()) {
        let bit = 1 << used.register().full_register().number();
        uses.any |= bit;
        uses.written |= if writes(used.access()) { bit } else { 0 };
    }
    let access = match memory {
        None => None,
        Some(operand) => {
            use Mnemonic::{Vmaskmovpd, Vmaskmovps, Vpmaskmovd, Vpmaskmovq};
            let size = instruction.memory_size().size();
            (1..=512).contains(&size).then_some(())?;
            let is_masked = instruction.has_op_mask()
                || matches!(
                    instruction.mnemonic(),
                    Vmaskmovpd | Vmaskmovps | Vpmaskmovd | Vpmaskmovq
                );
            Some(Access { size: size as u16, writes: writes(info.op_access(operand)), is_masked })
        }
    };
    Some(Kind::Native(uses, access))
}

fn writes(access: OpAccess) -> bool {
    !matches!(access, OpAccess::Read | OpAccess::CondRead)
}
