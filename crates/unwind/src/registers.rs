//! Registers, as the thread stopped and as each caller will see them.

use crate::AddressSpace;

/// A general register, by its number in instruction encodings.
pub(crate) type Reg = u8;

pub(crate) const RBX: Reg = 3;
pub(crate) const RSP: Reg = 4;
pub(crate) const RBP: Reg = 5;

/// The registers other than `rsp` that a function must preserve.
pub(crate) const CALLEE_SAVED: [Reg; 6] = [RBX, RBP, 12, 13, 14, 15];
pub(crate) const PRESERVED_MASK: u16 = 0xf000 | 1 << RBX | 1 << RSP | 1 << RBP;

/// The register with this DWARF number.
pub(crate) fn from_dwarf(register: gimli::Register) -> Option<Reg> {
    [0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15].get(usize::from(register.0)).copied()
}

/// The registers of a stopped thread.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Registers {
    /// The next instruction.
    pub pc: u64,
    /// In encoding order: `rax`, `rcx`, `rdx`, `rbx`, `rsp`, `rbp`, `rsi`, `rdi`, `r8` to `r15`.
    pub general: [u64; 16],
}

/// One frame's registers. A saved one is kept as the address of its slot, since few are ever read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FrameRegisters {
    pub pc: u64,
    words: [u64; 16],
    known: u16,
    in_memory: u16,
}

impl FrameRegisters {
    pub fn new(registers: &Registers) -> Self {
        Self { pc: registers.pc, words: registers.general, known: u16::MAX, in_memory: 0 }
    }

    /// The stack pointer, which is always known and never left in memory.
    #[inline]
    pub fn sp(&self) -> u64 {
        self.words[usize::from(RSP)]
    }

    #[inline]
    pub fn get(&self, register: Reg, space: &mut impl AddressSpace) -> Option<u64> {
        let (bit, word) = (1 << (register & 15), self.words[usize::from(register & 15)]);
        if self.known & bit == 0 {
            None
        } else if self.in_memory & bit == 0 {
            Some(word)
        } else {
            space.read_word(word)
        }
    }

    #[inline]
    pub fn set(&mut self, register: Reg, value: u64) {
        self.words[usize::from(register)] = value;
        self.known |= 1 << register;
        self.in_memory &= !(1 << register);
    }

    #[inline]
    pub fn set_slot(&mut self, register: Reg, slot: u64) {
        self.set_slot_if(true, register, slot);
    }

    /// Takes no branch, since which registers a function saves cannot be predicted.
    #[inline]
    pub fn set_slot_if(&mut self, is_saved: bool, register: Reg, slot: u64) {
        let word = &mut self.words[usize::from(register)];
        *word = std::hint::select_unpredictable(is_saved, slot, *word);
        self.known |= u16::from(is_saved) << register;
        self.in_memory |= u16::from(is_saved) << register;
    }

    /// Forgets the registers outside `mask`.
    #[inline]
    pub fn keep(&mut self, mask: u16) {
        self.known &= mask;
    }
}
