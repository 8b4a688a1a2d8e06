//! Translates the instructions of one block, with a case for each kind.

use iced_x86::{Code, ConditionCode, Instruction, Mnemonic, OpKind, Register, RflagsBits};

use super::assemble::{Assembler, Patch, R10, R11, Reg};
use super::classify::{Kind, Uses};
use super::{Site, Tables};
use crate::state::{RBP, RBX, RDI, RDX, RSI, RSP};
use crate::worker::arena::at;
use crate::worker::memory::Access;
use crate::{Exit, Segment};

const STATUS: u32 = RflagsBits::OF
    | RflagsBits::SF
    | RflagsBits::ZF
    | RflagsBits::AF
    | RflagsBits::CF
    | RflagsBits::PF;

const READ_WORD: Access = Access { size: 8, writes: false, is_masked: false };
const WRITE_WORD: Access = Access { writes: true, ..READ_WORD };

pub struct Decoded {
    pub instruction: Instruction,
    pub kind: Kind,
    /// Whether the status flags from before this instruction may be read later.
    needs_flags: bool,
}

impl Decoded {
    pub fn new(instruction: Instruction, kind: Kind) -> Self {
        Self { instruction, kind, needs_flags: true }
    }
}

/// Code that is emitted after the block, out of the usual path.
pub enum Aside {
    Miss(Patch, u32),
    Jump(Patch, Segment, u64),
}

struct Block<'a, 'b> {
    out: Assembler<'a>,
    tables: &'a mut Tables<'b>,
    needs_flags: bool,
    are_flags_saved: bool,
}

/// Emits `instructions`, and gives the new length of the code, unless one cannot be encoded.
pub fn emit(
    out: Assembler<'_>,
    tables: &mut Tables<'_>,
    instructions: &mut [Decoded],
) -> Option<usize> {
    find_needed_flags(instructions);
    tables.asides.clear();
    let mut block = Block { out, tables, needs_flags: true, are_flags_saved: false };
    let first = instructions[0].instruction.ip();
    for (count, decoded) in (1..).zip(&*instructions) {
        let (last, end) = (decoded.instruction.ip(), decoded.instruction.next_ip());
        let segment = Segment { first, last, end, instructions: count, exit: Exit::FallThrough };
        block.needs_flags = decoded.needs_flags;
        block.instruction(decoded, segment)?;
        let is_last = usize::from(count) == instructions.len();
        if is_last && !matches!(decoded.kind, Kind::Jump | Kind::Call | Kind::Return) {
            block.exit(segment, Some(end));
        }
    }
    while let Some(aside) = block.tables.asides.pop() {
        let (Aside::Miss(patch, ..) | Aside::Jump(patch, ..)) = aside;
        block.out.aim(patch, block.out.here());
        match aside {
            Aside::Miss(_, site) => block.out.stop(site, block.tables.stubs.leave),
            Aside::Jump(_, segment, target) => block.exit(segment, Some(target)),
        }
    }
    Some(block.out.length)
}

/// Look-ups overwrite the flags, which are saved only where something may read them.
fn find_needed_flags(instructions: &mut [Decoded]) {
    use Mnemonic::{Rcl, Rcr, Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd};
    let mut live = STATUS;
    for decoded in instructions.iter_mut().rev() {
        let instruction = &decoded.instruction;
        // A shift by 0 changes no flag.
        let may_keep_flags = matches!(
            instruction.mnemonic(),
            Rcl | Rcr | Rol | Ror | Sal | Sar | Shl | Shld | Shr | Shrd
        ) && instruction.op_kind(instruction.op_count() - 1)
            == OpKind::Register;
        live = match decoded.kind {
            Kind::ConditionalJump | Kind::Emulated(_) => STATUS,
            _ if may_keep_flags => live | instruction.rflags_read(),
            _ => live & !instruction.rflags_modified() | instruction.rflags_read(),
        } & STATUS;
        decoded.needs_flags = live != 0;
    }
}

fn is_scratch(register: Reg) -> bool {
    register == R10 || register == R11
}

/// Where the guest's value of a scratch register is kept.
fn home(register: Reg) -> u32 {
    at::GENERAL + 8 * register as u32
}

impl Block<'_, '_> {
    fn instruction(&mut self, decoded: &Decoded, segment: Segment) -> Option<()> {
        let instruction = &decoded.instruction;
        let direct =
            (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64());
        match decoded.kind {
            Kind::Nothing => {}
            Kind::Native(uses, access) => self.native(instruction, uses, access)?,
            Kind::LoadAddress => {
                let register = instruction.op0_register();
                let address =
                    instruction.memory_displacement64() & u64::MAX >> (64 - 8 * register.size());
                self.set_guest(register.number(), |out, to| out.constant(to, address));
            }
            Kind::Push => match instruction.op0_kind() {
                OpKind::Register => {
                    let register = instruction.op0_register().number();
                    self.push(|block| block.guest(register));
                }
                OpKind::Memory => {
                    self.spill_operand(instruction);
                    self.push(Self::spilled);
                }
                _ => self.push_constant(instruction.immediate(0)),
            },
            Kind::Pop if instruction.op0_kind() == OpKind::Register => {
                self.pop(instruction.op0_register().number());
            }
            Kind::Pop => {
                self.pop_to_r11(8);
                self.out.store(at::SPILL, R11);
                self.locate_operand(instruction, WRITE_WORD);
                let value = self.spilled();
                self.out.store_through_r11(value);
            }
            Kind::Leave => {
                self.out.copy(RSP, RBP);
                self.pop(RBP);
            }
            Kind::Emulated(kind) => {
                self.restore_flags();
                let site = self.tables.next_site();
                self.out.stop(site, self.tables.stubs.leave);
                let (instruction, resume) = (Box::new(*instruction), self.out.here());
                self.tables.sites.push(Site::Emulated { instruction, kind, resume });
            }
            Kind::ConditionalJump => {
                self.restore_flags();
                let patch = self.conditional_jump(instruction)?;
                self.tables.asides.push(Aside::Jump(
                    patch,
                    Segment { exit: Exit::Jump, ..segment },
                    direct?,
                ));
            }
            Kind::Jump if direct.is_some() => {
                self.exit(Segment { exit: Exit::Jump, ..segment }, direct)
            }
            Kind::Jump => {
                self.load_operand(instruction);
                self.exit(Segment { exit: Exit::IndirectJump, ..segment }, None);
            }
            Kind::Call => {
                if direct.is_none() {
                    self.spill_operand(instruction);
                }
                self.push_constant(instruction.next_ip());
                if direct.is_none() {
                    self.out.load(R11, at::SPILL);
                }
                self.exit(Segment { exit: Exit::Call, ..segment }, direct);
            }
            Kind::Return => {
                let arguments =
                    if instruction.op_count() == 1 { instruction.immediate16() } else { 0 };
                self.pop_to_r11(8 + i32::from(arguments));
                self.exit(Segment { exit: Exit::Return, ..segment }, None);
            }
        }
        Some(())
    }

    fn native(
        &mut self,
        instruction: &Instruction,
        uses: Uses,
        access: Option<Access>,
    ) -> Option<()> {
        let is_used = |register: Reg| uses.any >> register & 1 == 1;
        if let Some(access) = access {
            self.locate_operand(instruction, access);
        }
        if (instruction.rflags_read() | instruction.rflags_modified()) & STATUS != 0 {
            self.are_flags_saved &= self.needs_flags;
            self.restore_flags();
        }
        let (mut host, mut borrowed) = (*instruction, None);
        if access.is_some() {
            let candidates =
                if uses.has_high_byte { &[RSI, RDI][..] } else { &[R11, R10, RSI, RDI, RBX, RDX] };
            let pointer = candidates.iter().copied().find(|&register| !is_used(register))?;
            if !is_scratch(pointer) {
                self.out.store(at::SPILL, pointer);
                borrowed = Some(pointer);
            }
            if pointer != R11 {
                self.out.copy(pointer, R11);
            }
            redirect(&mut host, pointer);
        }
        for register in [R10, R11].into_iter().filter(|&register| is_used(register)) {
            self.out.load(register, home(register));
        }
        // Encoding it afresh makes sure that what runs is what was classified.
        self.out.bytes(self.tables.encode(&host)?);
        for register in [R10, R11].into_iter().filter(|&register| uses.written >> register & 1 == 1)
        {
            self.out.store(home(register), register);
        }
        if let Some(register) = borrowed {
            self.out.load(register, at::SPILL);
        }
        Some(())
    }

    fn conditional_jump(&mut self, instruction: &Instruction) -> Option<Patch> {
        if instruction.is_jcc_short_or_near() {
            let condition = instruction.condition_code() as u8 - ConditionCode::o as u8;
            return Some(self.out.branch(&[0x0f, 0x80 | condition]));
        }
        // `jrcxz` and `loop` reach only a few bytes: here, over a jump that skips the long one.
        let mut short = *instruction;
        short.set_near_branch64(0);
        let length = self.tables.encode(&short)?.len();
        short.set_near_branch64(length as u64 + 2);
        self.out.bytes(self.tables.encode(&short)?);
        Some(self.out.branch(&[0xeb, 5, 0xe9]))
    }

    /// Logs `segment`, and goes to `target` or else to the guest address in `r11`.
    fn exit(&mut self, segment: Segment, target: Option<u64>) {
        self.restore_flags();
        self.out.log(self.tables.exits.len() as u32);
        let link = match target {
            Some(target) => {
                let known = self.tables.blocks.get(&target).copied();
                Some((target, self.out.jump(known.unwrap_or(self.tables.stubs.unlinked))))
            }
            None => {
                self.out.dispatch();
                None
            }
        };
        self.tables.add_segment(segment, link);
    }

    /// Points `r11` at the copy of what it addresses once `address` has run.
    fn locate(&mut self, access: Access, address: impl FnOnce(&mut Assembler<'_>)) {
        if self.needs_flags && !self.are_flags_saved {
            self.out.save_flags();
            self.are_flags_saved = true;
        }
        address(&mut self.out);
        let miss = self.out.look_up(access);
        let site = self.tables.next_site();
        self.tables.asides.push(Aside::Miss(miss, site));
        self.tables.sites.push(Site::Miss { access, resume: self.out.here() });
    }

    fn locate_operand(&mut self, instruction: &Instruction, access: Access) {
        self.locate(access, |out| {
            for register in [instruction.memory_base(), instruction.memory_index()] {
                if register.is_gpr() && is_scratch(register.number()) {
                    out.load(register.number(), home(register.number()));
                }
            }
            out.operand_address(instruction);
            match instruction.segment_prefix() {
                Register::FS => out.add_to_r11(at::FS_BASE),
                Register::GS => out.add_to_r11(at::GS_BASE),
                _ => {}
            }
        });
    }

    fn restore_flags(&mut self) {
        if std::mem::take(&mut self.are_flags_saved) {
            self.out.restore_flags();
        }
    }

    /// The register that holds the guest's `register`, which is `r10` if it had to be loaded.
    fn guest(&mut self, register: Reg) -> Reg {
        if !is_scratch(register) {
            return register;
        }
        self.out.load(R10, home(register));
        R10
    }

    fn set_guest(&mut self, register: Reg, fill: impl FnOnce(&mut Assembler<'_>, Reg)) {
        fill(&mut self.out, register);
        if is_scratch(register) {
            self.out.store(home(register), register);
        }
    }

    /// The value of the first operand, into `r11`.
    fn load_operand(&mut self, instruction: &Instruction) {
        if instruction.op0_kind() == OpKind::Memory {
            self.locate_operand(instruction, READ_WORD);
            self.out.load_through_r11(R11);
        } else {
            let register = self.guest(instruction.op0_register().number());
            self.out.copy(R11, register);
        }
    }

    fn spill_operand(&mut self, instruction: &Instruction) {
        self.load_operand(instruction);
        self.out.store(at::SPILL, R11);
    }

    fn spilled(&mut self) -> Reg {
        self.out.load(R10, at::SPILL);
        R10
    }

    fn push(&mut self, value: impl FnOnce(&mut Self) -> Reg) {
        self.locate(WRITE_WORD, |out| out.stack_address(R11, -8));
        let register = value(self);
        self.out.store_through_r11(register);
        self.out.stack_address(RSP, -8);
    }

    fn push_constant(&mut self, value: u64) {
        self.push(|block| {
            block.out.constant(R10, value);
            R10
        });
    }

    fn release_stack(&mut self, bytes: i32) {
        self.locate(READ_WORD, |out| out.copy(R11, RSP));
        self.out.stack_address(RSP, bytes);
    }

    fn pop(&mut self, register: Reg) {
        self.release_stack(8);
        self.set_guest(register, |out, to| out.load_through_r11(to));
    }

    fn pop_to_r11(&mut self, bytes: i32) {
        self.release_stack(bytes);
        self.out.load_through_r11(R11);
    }
}

/// Makes the memory operand `[pointer]`.
fn redirect(instruction: &mut Instruction, pointer: Reg) {
    instruction.set_code(match instruction.code() {
        Code::Mov_AL_moffs8 => Code::Mov_r8_rm8,
        Code::Mov_AX_moffs16 => Code::Mov_r16_rm16,
        Code::Mov_EAX_moffs32 => Code::Mov_r32_rm32,
        Code::Mov_RAX_moffs64 => Code::Mov_r64_rm64,
        Code::Mov_moffs8_AL => Code::Mov_rm8_r8,
        Code::Mov_moffs16_AX => Code::Mov_rm16_r16,
        Code::Mov_moffs32_EAX => Code::Mov_rm32_r32,
        Code::Mov_moffs64_RAX => Code::Mov_rm64_r64,
        code => code,
    });
    instruction.set_memory_base(Register::RAX + pointer as u32);
    instruction.set_memory_index(Register::None);
    instruction.set_memory_index_scale(1);
    instruction.set_memory_displacement64(0);
    instruction.set_memory_displ_size(0);
    instruction.set_segment_prefix(Register::None);
    // No other thread can see the copy.
    instruction.set_has_lock_prefix(false);
}
