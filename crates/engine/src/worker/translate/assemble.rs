//! Machine code for the fixed sequences that surround guest instructions.

use iced_x86::{Instruction, Register};

use crate::PAGE_SIZE;
use crate::worker::arena::{TLB_ENTRIES, TlbEntry, at};
use crate::worker::memory::Access;

/// A general register, by its number in instruction encodings.
pub type Reg = usize;

pub const R10: Reg = 10;
pub const R11: Reg = 11;

/// Where the target of a jump is kept, as the address of its end.
#[derive(Debug, Clone, Copy)]
pub struct Patch(u32);

/// Appends to the code cache. The caller makes sure that there is room.
pub struct Assembler<'a> {
    pub code: &'a mut [u8],
    pub length: usize,
}

impl Assembler<'_> {
    pub fn here(&self) -> u32 {
        at::CODE + self.length as u32
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code[self.length..][..bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len();
    }

    #[inline]
    fn with_word(&mut self, bytes: &[u8], word: u32) {
        self.bytes(bytes);
        self.bytes(&word.to_le_bytes());
    }

    /// A jump with this opcode, whose target is set later.
    #[inline]
    pub fn branch(&mut self, opcode: &[u8]) -> Patch {
        self.with_word(opcode, 0);
        Patch(self.here())
    }

    pub fn jump(&mut self, target: u32) -> Patch {
        let patch = self.branch(&[0xe9]);
        self.aim(patch, target);
        patch
    }

    pub fn aim(&mut self, Patch(end): Patch, target: u32) {
        let place = &mut self.code[(end - 4 - at::CODE) as usize..][..4];
        place.copy_from_slice(&target.wrapping_sub(end).to_le_bytes());
    }

    pub fn jump_far(&mut self, target: u64) {
        self.with_word(&[0xff, 0x25], 0);
        self.bytes(&target.to_le_bytes());
    }

    /// Leaves translated code through `leave`.
    pub fn stop(&mut self, reason: u32, leave: u32) {
        self.with_word(&[0xc7, 0x04, 0x25], at::REASON);
        self.bytes(&reason.to_le_bytes());
        self.jump(leave);
    }

    fn absolute(&mut self, opcode: u8, register: Reg, address: u32) {
        self.with_word(&[rex(register, 0, 0), opcode, modrm(0, register, 4), 0x25], address);
    }

    pub fn load(&mut self, register: Reg, address: u32) {
        self.absolute(0x8b, register, address);
    }

    pub fn store(&mut self, address: u32, register: Reg) {
        self.absolute(0x89, register, address);
    }

    pub fn add_to_r11(&mut self, address: u32) {
        self.absolute(0x03, R11, address);
    }

    pub fn load_through_r11(&mut self, register: Reg) {
        self.bytes(&[rex(register, 0, R11), 0x8b, modrm(0, register, R11)]);
    }

    pub fn store_through_r11(&mut self, register: Reg) {
        self.bytes(&[rex(register, 0, R11), 0x89, modrm(0, register, R11)]);
    }

    pub fn copy(&mut self, to: Reg, from: Reg) {
        self.bytes(&[rex(to, 0, from), 0x8b, modrm(3, to, from)]);
    }

    pub fn constant(&mut self, register: Reg, value: u64) {
        self.bytes(&[rex(0, 0, register), 0xb8 | register as u8 & 7]);
        self.bytes(&value.to_le_bytes());
    }

    /// `lea to, [rsp + offset]`
    pub fn stack_address(&mut self, to: Reg, offset: i32) {
        self.lea(to, Some(4), None, offset, false);
    }

    /// The address of the memory operand, without its segment, into `r11`.
    pub fn operand_address(&mut self, instruction: &Instruction) {
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let number = |register: Register| register.is_gpr().then(|| register.number());
        let displacement = instruction.memory_displacement64();
        if number(base).or(number(index)).is_none() {
            // The decoder has already added `rip`.
            return self.constant(R11, displacement);
        }
        let scaled = number(index).map(|index| (index, instruction.memory_index_scale()));
        self.lea(
            R11,
            number(base),
            scaled,
            displacement as i32,
            base.is_gpr32() || index.is_gpr32(),
        );
    }

    fn lea(
        &mut self,
        to: Reg,
        base: Option<Reg>,
        index: Option<(Reg, u32)>,
        offset: i32,
        is_32_bit: bool,
    ) {
        // In the SIB byte, index 4 is none, and so is base 5 in mode 0.
        let (index, scale) = index.unwrap_or((4, 1));
        let short = i8::try_from(offset).ok().filter(|_| base.is_some());
        let mode = if base.is_none() {
            0
        } else if short.is_some() {
            1
        } else {
            2
        };
        let base = base.unwrap_or(5);
        let prefix = rex(to, index, base) & if is_32_bit { !8 } else { !0 };
        let head = [prefix, 0x8d, modrm(mode, to, 4), modrm(scale.ilog2() as u8, index, base)];
        match short {
            Some(offset) => self.bytes(&[head[0], head[1], head[2], head[3], offset as u8]),
            None => self.with_word(&head, offset as u32),
        }
    }

    /// Turns the guest address in `r11` into that of its copy. Overwrites `r10` and the flags.
    pub fn look_up(&mut self, access: Access) -> Patch {
        const ENTRY: usize = size_of::<TlbEntry>();
        let field = |offset: usize| at::TLB + offset as u32;
        let tag = match access.writes {
            true => std::mem::offset_of!(TlbEntry, write),
            false => std::mem::offset_of!(TlbEntry, read),
        };
        // mov r10d, r11d; shr r10d, n; and r10d, mask
        self.bytes(&[0x45, 0x89, 0xda, 0x41, 0xc1, 0xea, (PAGE_SIZE / ENTRY).ilog2() as u8]);
        self.with_word(&[0x41, 0x81, 0xe2], ((TLB_ENTRIES - 1) * ENTRY) as u32);
        // sub r11, [r10 + tag]; cmp r11, last offset; ja miss; add r11, [r10 + copy]
        self.with_word(&[0x4d, 0x2b, 0x9a], field(tag));
        self.with_word(&[0x49, 0x81, 0xfb], PAGE_SIZE as u32 - u32::from(access.size));
        let miss = self.branch(&[0x0f, 0x87]);
        self.with_word(&[0x4d, 0x03, 0x9a], field(std::mem::offset_of!(TlbEntry, copy)));
        miss
    }

    /// Overwrites `r10`.
    pub fn save_flags(&mut self) {
        self.copy(R10, 0);
        // lahf; seto al; mov [saved], eax
        self.with_word(&[0x9f, 0x0f, 0x90, 0xc0, 0x89, 0x04, 0x25], at::SAVED_FLAGS);
        self.copy(0, R10);
    }

    /// Overwrites `r10`.
    pub fn restore_flags(&mut self) {
        self.copy(R10, 0);
        // mov eax, [saved]; add al, 0x7f, which overflows if al is 1; sahf
        self.with_word(&[0x8b, 0x04, 0x25], at::SAVED_FLAGS);
        self.bytes(&[0x04, 0x7f, 0x9e]);
        self.copy(0, R10);
    }

    /// Appends a step to the log. Overwrites `r10`.
    pub fn log(&mut self, segment: u32) {
        self.load(R10, at::LOG);
        // mov dword [r10], segment; mov [r10 + 4], esp; lea r10, [r10 + 8]
        self.with_word(&[0x41, 0xc7, 0x02], segment);
        self.bytes(&[0x41, 0x89, 0x62, 0x04, 0x4d, 0x8d, 0x52, 0x08]);
        self.store(at::LOG, R10);
    }

    /// Jumps to the first check for the guest address in `r11`.
    pub fn dispatch(&mut self) {
        // movzx r10d, r11w; mov r10d, [table + 4 * r10]; lea r10, [r10 + code]; jmp r10
        self.with_word(&[0x45, 0x0f, 0xb7, 0xd3, 0x46, 0x8b, 0x14, 0x95], at::JUMP_TABLE);
        self.with_word(&[0x4d, 0x8d, 0x92], at::CODE);
        self.bytes(&[0x41, 0xff, 0xe2]);
    }

    /// Goes to `block` if `r11` is `address`, and else to `otherwise`, leaving the flags alone.
    pub fn check_target(&mut self, address: u64, block: u32, otherwise: u32) {
        self.copy(R10, 1);
        self.constant(1, address.wrapping_neg());
        // lea rcx, [rcx + r11]; jrcxz over the next two instructions
        self.bytes(&[0x4a, 0x8d, 0x0c, 0x19, 0xe3, 8]);
        for target in [otherwise, block] {
            self.copy(1, R10);
            self.jump(target);
        }
    }
}

fn rex(register: Reg, index: Reg, base: Reg) -> u8 {
    (0x48 | register >> 3 << 2 | index >> 3 << 1 | base >> 3) as u8
}

fn modrm(mode: u8, register: Reg, base: Reg) -> u8 {
    mode << 6 | ((register & 7) << 3 | base & 7) as u8
}
