//! Checks the instruction walk against a file's own unwind tables.

use std::ops::Range;

use crate::elf::Elf;
use crate::instruction::{Flow, is_padding};
use crate::registers::{CALLEE_SAVED, FrameRegisters};
use crate::rule::{Position, Rule};
use crate::tables::Tables;
use crate::walk::Walker;
use crate::{AddressSpace, Code, FileBytes, Registers};

/// How the walk fared, with the tables hidden, at every instruction that they cover.
#[derive(Debug, Default)]
pub struct Audit {
    /// Instructions at which both give the same return address and stack pointer. At a call they
    /// must also restore the same callee-saved registers.
    pub agreed: usize,
    /// The linked addresses at which the walk gives no frame.
    pub unknown: Vec<u64>,
    /// Those at which it gives another frame. This includes faults in the tables, and rules that
    /// reach the same frame from different registers.
    pub different: Vec<u64>,
}

impl Audit {
    /// Compares at every instruction of an ELF file but the padding that nothing runs into.
    pub fn of(bytes: FileBytes) -> Self {
        let elf = Elf::new(bytes);
        let (tables, walker) = (Tables::new(&elf), Walker::default());
        let mut audit = Self::default();
        for code in elf.code_ranges() {
            let mut address = code.start;
            while address < code.end {
                let Some(table) = tables.find(&elf, address) else {
                    address += 1;
                    continue;
                };
                let function = address..table.addresses().end.min(code.end);
                address = function.end;
                audit.compare(&elf, &walker, function, |address| table.rule(address));
            }
        }
        audit
    }

    /// The number of instructions compared.
    pub fn instructions(&self) -> usize {
        self.agreed + self.unknown.len() + self.different.len()
    }

    fn compare(
        &mut self,
        elf: &Elf,
        walker: &Walker,
        function: Range<u64>,
        table: impl Fn(u64) -> Option<Rule>,
    ) {
        let (mut next, mut is_reached) = (function.start, true);
        while next < function.end {
            let (address, instruction) = (next, elf.decode(next));
            next = instruction.next_ip().max(address + 1);
            if !is_reached && is_padding(&instruction) {
                continue;
            }
            let flow = Flow::of(&instruction);
            is_reached =
                matches!(flow, Flow::Next | Flow::SystemCall | Flow::Branch(_) | Flow::Call);
            let Some(expected) = table(address) else { continue };
            let (found, is_call) = match flow {
                Flow::Call => (walker.rule(elf, next, Position::InCall), true),
                _ => (walker.rule(elf, address, Position::Before), false),
            };
            let caller = |rule| caller(rule, address, is_call);
            if found == Rule::Unknown {
                self.unknown.push(address);
            } else if found == expected
                || caller(&found).is_some_and(|c| Some(c) == caller(&expected))
            {
                self.agreed += 1;
            } else {
                self.different.push(address);
            }
        }
    }
}

/// What `rule` makes of a thread in which no two registers or words of memory are alike.
fn caller(rule: &Rule, pc: u64, with_saved: bool) -> Option<(u64, u64, [Option<u64>; 6])> {
    let general = std::array::from_fn(|register| (register as u64 + 1) << 40);
    let mut registers = FrameRegisters::new(&Registers { pc, general });
    match rule {
        Rule::Plain(layout) => layout.apply(&mut registers, &mut Noise),
        Rule::General(layout) => layout.apply(&mut registers, &mut Noise),
        _ => None,
    }?;
    let saved = CALLEE_SAVED.map(|saved| registers.get(saved, &mut Noise).filter(|_| with_saved));
    Some((registers.pc, registers.sp(), saved))
}

struct Noise;

impl AddressSpace for Noise {
    fn generation(&self) -> u64 {
        0
    }

    fn read_word(&mut self, address: u64) -> Option<u64> {
        Some(address.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
    }

    fn code_at(&mut self, _: u64) -> Option<Code> {
        None
    }
}
