//! Rules from `.eh_frame` and `.debug_frame`.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CallFrameInstruction, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr,
    LittleEndian, RegisterRule, UnwindContext, UnwindSection, UnwindTableRow, X86_64,
};

use crate::elf::Elf;
use crate::expression::{self, Reader};
use crate::registers::from_dwarf;
use crate::rule::{Formula, Layout, Place, Rule};

/// A frame description entry: the table of one function.
type Fde<'a> = gimli::FrameDescriptionEntry<Reader<'a>>;

/// Room for every register that a function can save, and for nested `remember_state`.
struct Inline;

impl gimli::UnwindContextStorage<usize> for Inline {
    type Rules = [(gimli::Register, RegisterRule<usize>); 64];
    type Stack = [UnwindTableRow<usize, Self>; 8];
}

/// The start address and section offset of each entry, sorted.
struct Index(Vec<(u64, usize)>);

impl Index {
    fn of<'a, S: UnwindSection<Reader<'a>>>(section: &S, bases: &BaseAddresses) -> Self {
        let mut entries = section.entries(bases);
        let mut index = Vec::new();
        while let Ok(Some(entry)) = entries.next() {
            // Linkers leave the entries of discarded functions at address 0.
            if let CieOrFde::Fde(partial) = entry
                && let Ok(fde) = partial.parse(S::cie_from_offset)
                && fde.initial_address() != 0
                && fde.len() != 0
            {
                index.push((fde.initial_address(), fde.offset()));
            }
        }
        index.sort_unstable();
        Self(index)
    }

    fn find(&self, address: u64) -> Option<usize> {
        self.0[..self.0.partition_point(|entry| entry.0 <= address)].last().map(|entry| entry.1)
    }
}

enum Section<'a> {
    Eh(EhFrame<Reader<'a>>),
    Debug(DebugFrame<Reader<'a>>),
}

/// The table of one function.
pub(crate) struct Table<'a> {
    section: Section<'a>,
    bases: &'a BaseAddresses,
    fde: Fde<'a>,
}

impl Table<'_> {
    pub fn addresses(&self) -> Range<u64> {
        self.fde.initial_address()..self.fde.end_address()
    }

    /// Whether it says the same of every instruction.
    pub fn has_one_row(&self) -> bool {
        fn check<'a>(section: &impl UnwindSection<Reader<'a>>, table: &Table<'a>) -> bool {
            let mut instructions = table.fde.instructions(section, table.bases);
            let mut all = std::iter::from_fn(|| instructions.next().ok()?);
            all.all(|instruction| instruction == CallFrameInstruction::Nop)
        }
        match &self.section {
            Section::Eh(section) => check(section, self),
            Section::Debug(section) => check(section, self),
        }
    }

    /// `None` if the table is damaged.
    pub fn rule(&self, address: u64) -> Option<Rule> {
        match &self.section {
            Section::Eh(section) => read_rule(section, self.bases, &self.fde, address),
            Section::Debug(section) => read_rule(section, self.bases, &self.fde, address),
        }
    }
}

/// A file's tables. The linker's search table is used as it lies; others are built on first use.
pub(crate) struct Tables {
    bases: BaseAddresses,
    eh_frame: Option<Range<u64>>,
    eh_index: OnceLock<Index>,
    debug_frame: OnceLock<Option<(Vec<u8>, Index)>>,
}

impl Tables {
    pub fn new(elf: &Elf) -> Self {
        let bases = BaseAddresses::default().set_eh_frame_hdr(elf.eh_frame_hdr.unwrap_or(0));
        let eh_frame = elf
            .section(".eh_frame")
            .or_else(|| Some(header(elf, &bases)?.eh_frame_ptr().direct().ok()?..u64::MAX));
        let bases = bases.set_eh_frame(eh_frame.as_ref().map_or(0, |range| range.start));
        Self { bases, eh_frame, eh_index: OnceLock::new(), debug_frame: OnceLock::new() }
    }

    pub fn find<'a>(&'a self, elf: &'a Elf, address: u64) -> Option<Table<'a>> {
        let covers = |table: &Table<'_>| table.fde.contains(address);
        let in_debug_frame = || self.in_debug_frame(elf, address).filter(covers);
        self.in_eh_frame(elf, address).filter(covers).or_else(in_debug_frame)
    }

    fn in_eh_frame<'a>(&'a self, elf: &'a Elf, address: u64) -> Option<Table<'a>> {
        let (range, bases) = (self.eh_frame.as_ref()?, &self.bases);
        let section = EhFrame::new(elf.bytes_in(range.clone()), LittleEndian);
        let header = header(elf, bases);
        let offset = match header.as_ref().and_then(|header| header.table()) {
            Some(table) => {
                let entry = table.lookup(address, bases).ok()?.direct().ok()?;
                entry.checked_sub(range.start)? as usize
            }
            None => self.eh_index.get_or_init(|| Index::of(&section, bases)).find(address)?,
        };
        let fde = section.fde_from_offset(bases, offset.into(), EhFrame::cie_from_offset).ok()?;
        Some(Table { section: Section::Eh(section), bases, fde })
    }

    fn in_debug_frame<'a>(&'a self, elf: &Elf, address: u64) -> Option<Table<'a>> {
        let bases = &self.bases;
        let load = || {
            let bytes = elf.debug_frame()?.into_owned();
            let index = Index::of(&DebugFrame::new(&bytes, LittleEndian), bases);
            Some((bytes, index))
        };
        let (bytes, index) = self.debug_frame.get_or_init(load).as_ref()?;
        let section = DebugFrame::new(bytes, LittleEndian);
        let offset = index.find(address)?.into();
        let fde = section.fde_from_offset(bases, offset, DebugFrame::cie_from_offset).ok()?;
        Some(Table { section: Section::Debug(section), bases, fde })
    }
}

fn header<'a>(elf: &'a Elf, bases: &BaseAddresses) -> Option<gimli::ParsedEhFrameHdr<Reader<'a>>> {
    EhFrameHdr::new(elf.bytes_at(elf.eh_frame_hdr?), LittleEndian).parse(bases, 8).ok()
}

fn read_rule<'a, S: UnwindSection<Reader<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    fde: &Fde<'a>,
    address: u64,
) -> Option<Rule> {
    let mut context = UnwindContext::<usize, Inline>::new_in();
    let row = fde.unwind_info_for_address(section, bases, &mut context, address).ok()?;
    let compile =
        |code: gimli::UnwindExpression<usize>| code.get(section).ok().map(expression::compile);
    let place = |register| {
        Some(match row.register(register) {
            None | Some(RegisterRule::SameValue) => Place::Unchanged,
            Some(RegisterRule::Offset(at)) => Place::At(Formula::Cfa(at)),
            Some(RegisterRule::ValOffset(offset)) => Place::Is(Formula::Cfa(offset)),
            Some(RegisterRule::Register(other)) => from_dwarf(other)
                .map_or(Place::Lost, |other| Place::Is(Formula::Register(other, 0))),
            Some(RegisterRule::Expression(code)) => Place::At(compile(code)?),
            Some(RegisterRule::ValExpression(code)) => Place::Is(compile(code)?),
            Some(_) => Place::Lost,
        })
    };
    let column = fde.cie().return_address_register();
    if row.register(column) == Some(RegisterRule::Undefined) {
        return Some(Rule::FirstFrame);
    }
    let layout = Layout {
        cfa: match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Formula::Register(from_dwarf(register)?, offset)
            }
            CfaRule::Expression(code) => compile(code)?,
        },
        return_address: place(column)?,
        sp: Some(place(X86_64::RSP)?).filter(|place| matches!(place, Place::Is(_) | Place::At(_))),
        saved: [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15]
            .map(|register| place(register).unwrap_or(Place::Lost)),
    };
    Some(layout.into())
}
