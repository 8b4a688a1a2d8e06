//! Instruction boundaries, from a linear sweep that restarts at every symbol.

mod aarch64;
mod x86;

use std::sync::OnceLock;

use object::{Architecture, Object, ObjectSection};

use crate::elf::Elf;
use crate::span::SpanMap;
use crate::{Error, LinkedAddress, Span, Symbols};

/// Where control goes after an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// To the next one.
    Next,
    /// To a fixed target, or to the next one.
    ConditionalJump,
    /// To a fixed target.
    Jump,
    /// To a computed target.
    IndirectJump,
    /// Into a fixed function.
    Call,
    /// Into a computed function.
    IndirectCall,
    /// Back to the caller.
    Return,
}

impl Flow {
    /// Whether this is a call or jump to a computed target.
    pub fn is_indirect(self) -> bool {
        matches!(self, Self::IndirectCall | Self::IndirectJump)
    }

    /// Whether this is a call of either kind.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::IndirectCall)
    }
}

/// One machine instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Instruction {
    /// Where it starts.
    pub address: LinkedAddress,
    /// Its size in bytes.
    pub length: u8,
    /// What it does to control.
    pub flow: Flow,
}

impl Instruction {
    /// The address after it.
    #[inline]
    pub fn end(&self) -> LinkedAddress {
        LinkedAddress(self.address.0 + u64::from(self.length))
    }
}

/// Decodes bytes that start at an address, leaving out those that are no instruction.
type Sweep = fn(&[u8], LinkedAddress) -> Vec<Instruction>;

/// Decodes the target of the direct branch that bytes at an address start with.
type Target = fn(&[u8], LinkedAddress) -> LinkedAddress;

/// The code from one symbol to the next.
struct Piece<'s> {
    bytes: &'s [u8],
    instructions: OnceLock<Box<[Instruction]>>,
}

/// The executable sections, without the linker's stubs for calls into other files.
pub struct Code<'s> {
    pieces: SpanMap<Piece<'s>>,
    sweep: Sweep,
    target: Target,
    pub(crate) is_x86: bool,
}

impl<'s> Code<'s> {
    pub(crate) fn new(elf: &Elf<'s>, symbols: &Symbols) -> Result<Self, Error> {
        let (sweep, target): (Sweep, Target) = match elf.file.architecture() {
            Architecture::X86_64 => (x86::sweep, x86::target),
            Architecture::Aarch64 => (aarch64::sweep, aarch64::target),
            other => return Err(Error::Architecture(format!("{other:?}"))),
        };
        let mut pieces = Vec::with_capacity(symbols.all().len());
        for section in elf.code_sections() {
            if section.name_bytes()?.starts_with(b".plt") {
                continue;
            }
            let data = section.data()?;
            let whole = Span::sized(section.address(), data.len() as u64);
            let before = symbols.all().partition_point(|symbol| symbol.span.start < whole.start);
            let starts = symbols.all()[before..].iter().map(|symbol| symbol.span.start);
            let mut start = whole.start;
            for end in starts.take_while(|&start| whole.contains(start)).chain([whole.end]) {
                if start < end {
                    let bytes =
                        &data[(start.0 - whole.start.0) as usize..(end.0 - whole.start.0) as usize];
                    pieces.push((
                        Span { start, end },
                        Piece { bytes, instructions: OnceLock::new() },
                    ));
                }
                start = end;
            }
        }
        Ok(Self {
            pieces: SpanMap::new(pieces),
            sweep,
            target,
            is_x86: elf.file.architecture() == Architecture::X86_64,
        })
    }

    #[inline]
    fn decoded<'a>(&self, (span, piece): &'a (Span, Piece)) -> &'a [Instruction] {
        piece.instructions.get_or_init(|| (self.sweep)(piece.bytes, span.start).into())
    }

    /// The instruction that starts exactly at `address`.
    #[inline]
    pub fn at(&self, address: LinkedAddress) -> Option<Instruction> {
        self.containing(address).filter(|instruction| instruction.address == address)
    }

    /// The instruction that holds the byte at `address`.
    #[inline]
    pub fn containing(&self, address: LinkedAddress) -> Option<Instruction> {
        let instructions = self.decoded(self.pieces.get(address)?);
        let after = instructions.partition_point(|instruction| instruction.address <= address);
        instructions[..after].last().filter(|instruction| address < instruction.end()).copied()
    }

    /// The instruction that ends at `address`, such as the call before a return address.
    #[inline]
    pub fn before(&self, address: LinkedAddress) -> Option<Instruction> {
        let last_byte = LinkedAddress(address.0.checked_sub(1)?);
        self.containing(last_byte).filter(|instruction| instruction.end() == address)
    }

    /// The instructions that start in `span`, in order.
    pub fn within(&self, span: Span) -> impl Iterator<Item = Instruction> {
        self.pieces.overlapping(span).flat_map(move |piece| {
            let all = self.decoded(piece);
            let rest = &all[all.partition_point(|instruction| instruction.address < span.start)..];
            rest.iter().take_while(move |instruction| instruction.address < span.end).copied()
        })
    }

    /// Where a direct jump or call goes.
    pub fn target(&self, branch: Instruction) -> Option<LinkedAddress> {
        matches!(branch.flow, Flow::ConditionalJump | Flow::Jump | Flow::Call)
            .then(|| Some((self.target)(self.bytes(branch.address)?, branch.address)))?
    }

    /// The code from the symbol before `address` to the one after it.
    pub fn piece(&self, address: LinkedAddress) -> Option<Span> {
        self.pieces.get(address).map(|piece| piece.0)
    }

    /// The bytes from `address` to the next symbol, for a disassembler.
    pub fn bytes(&self, address: LinkedAddress) -> Option<&'s [u8]> {
        let (span, piece) = self.pieces.get(address)?;
        Some(&piece.bytes[(address.0 - span.start.0) as usize..])
    }
}
