//! The parts of an ELF file that unwinding reads. Addresses here are those the linker assigned.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use iced_x86::Instruction;
use object::read::elf::{
    ElfFile64, FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym,
};
use object::{LittleEndian as LE, Object, ObjectSection, elf};

use crate::FileBytes;
use crate::instruction::{self, MAX_CALL_LENGTH};
use crate::walk::never_returns;

type Header = elf::FileHeader64<LE>;

struct Segment {
    addresses: Range<u64>,
    offset: u64,
    executable: bool,
}

/// A function, or a part of one, that a symbol names.
pub(crate) struct Symbol {
    pub addresses: Range<u64>,
    /// The compiler split it from a function, which jumps to it.
    pub is_part: bool,
    pub never_returns: bool,
}

/// What the dynamic linker puts in a slot of the global offset table.
pub(crate) struct Import<'a> {
    pub name: &'a [u8],
    /// Its address, if it is in this file.
    pub definition: Option<u64>,
}

/// A file that is damaged or of another kind has no segments, so nothing is found in it.
pub(crate) struct Elf {
    bytes: FileBytes,
    segments: Vec<Segment>,
    stubs: Vec<Range<u64>>,
    symbols: OnceLock<Vec<Symbol>>,
    pub eh_frame_hdr: Option<u64>,
}

impl Elf {
    pub fn new(bytes: FileBytes) -> Self {
        let mut file = Self {
            bytes,
            segments: Vec::new(),
            stubs: Vec::new(),
            symbols: OnceLock::new(),
            eh_frame_hdr: None,
        };
        let bytes = file.bytes.clone();
        let data = (*bytes).as_ref();
        let headers = file.header().and_then(|header| header.program_headers(LE, data).ok());
        for header in headers.unwrap_or_default() {
            let (start, offset) = (header.p_vaddr(LE), header.p_offset(LE));
            let size = header.p_filesz(LE).min((data.len() as u64).saturating_sub(offset));
            match header.p_type(LE) {
                elf::PT_LOAD => file.segments.push(Segment {
                    addresses: start..start.saturating_add(size),
                    offset,
                    executable: header.p_flags(LE) & elf::PF_X == elf::PF_X,
                }),
                elf::PT_GNU_EH_FRAME => file.eh_frame_hdr = Some(start),
                _ => {}
            }
        }
        let stubs = [".plt", ".plt.sec", ".plt.got", ".iplt"].map(|name| file.section(name));
        file.stubs = stubs.into_iter().flatten().collect();
        file
    }

    fn data(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    fn header(&self) -> Option<&Header> {
        Header::parse(self.data()).ok().filter(|header| header.e_machine(LE) == elf::EM_X86_64)
    }

    fn sections(&self) -> SectionTable<'_, Header> {
        self.header().and_then(|header| header.sections(LE, self.data()).ok()).unwrap_or_default()
    }

    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().filter(|segment| segment.executable).find_map(|segment| {
            let address =
                segment.addresses.start.checked_add(offset.checked_sub(segment.offset)?)?;
            segment.addresses.contains(&address).then_some(address)
        })
    }

    /// The bytes from `address` to the end of its segment.
    pub fn bytes_at(&self, address: u64) -> &[u8] {
        let holder = self.segments.iter().find(|segment| segment.addresses.contains(&address));
        holder.map_or(&[], |Segment { addresses, offset, .. }| {
            let start = offset + (address - addresses.start);
            &self.data()[start as usize..][..(addresses.end - address) as usize]
        })
    }

    pub fn bytes_in(&self, range: Range<u64>) -> &[u8] {
        let bytes = self.bytes_at(range.start);
        bytes.get(..range.end.saturating_sub(range.start) as usize).unwrap_or(bytes)
    }

    pub fn decode(&self, address: u64) -> Instruction {
        instruction::decode(self.bytes_at(address), address)
    }

    /// Each way to read the bytes before `address` as a call.
    pub fn calls_ending(&self, address: u64) -> impl Iterator<Item = Instruction> {
        instruction::calls_ending(self.bytes_before(address, MAX_CALL_LENGTH), address)
    }

    pub fn entry_point(&self) -> Option<u64> {
        Some(self.header()?.e_entry(LE)).filter(|&entry| entry != 0)
    }

    /// The executable sections or, in a file that lists none, the executable segments.
    pub fn code_ranges(&self) -> Vec<Range<u64>> {
        let sections = self.sections();
        let is_code = |section: &&elf::SectionHeader64<LE>| {
            section.sh_flags(LE) & elf::SHF_EXECINSTR == elf::SHF_EXECINSTR
        };
        let ranges = sections.iter().filter(is_code).map(|section| {
            let start = section.sh_addr(LE);
            start..start + section.sh_size(LE).min(self.bytes_at(start).len() as u64)
        });
        let mut ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
        if ranges.is_empty() {
            let segments = self.segments.iter().filter(|segment| segment.executable);
            ranges.extend(segments.map(|segment| segment.addresses.clone()));
        }
        ranges
    }

    /// Up to `count` bytes that end at `address`.
    pub fn bytes_before(&self, address: u64, count: u64) -> &[u8] {
        let mut counts = (1..=count.min(address)).rev();
        counts.find_map(|n| self.bytes_at(address - n).get(..n as usize)).unwrap_or_default()
    }

    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        let (_, section) = self.sections().section_by_name(LE, name.as_bytes())?;
        Some(section.sh_addr(LE)..section.sh_addr(LE).checked_add(section.sh_size(LE))?)
    }

    /// Whether `address` is in a procedure linkage table.
    pub fn is_in_stubs(&self, address: u64) -> bool {
        self.stubs.iter().any(|stubs| stubs.contains(&address))
    }

    pub fn debug_frame(&self) -> Option<Cow<'_, [u8]>> {
        /// Deflate cannot do better, so a greater claim is damage and must not be allocated.
        const MAX_RATIO: u64 = 1032;
        let file = ElfFile64::<LE>::parse(self.data()).ok()?;
        let stored = file.section_by_name(".debug_frame")?.compressed_data().ok()?;
        (stored.uncompressed_size / MAX_RATIO <= stored.data.len() as u64)
            .then(|| stored.decompress().ok())?
    }

    /// Calls `visit` with each slot of the global offset table that a relocation fills.
    pub fn for_each_import(&self, mut visit: impl FnMut(u64, Import<'_>)) {
        let (sections, got) = (self.sections(), self.section(".got").unwrap_or_default());
        let symbols = sections.symbols(LE, self.data(), elf::SHT_DYNSYM).unwrap_or_default();
        let tables = sections.iter().filter_map(|section| section.rela(LE, self.data()).ok()?);
        for relocation in tables.flat_map(|table| table.0) {
            let slot = relocation.r_offset(LE);
            match relocation.r_type(LE, false) {
                elf::R_X86_64_RELATIVE if got.contains(&slot) => {
                    let definition = Some(relocation.r_addend(LE) as u64);
                    visit(slot, Import { name: b"", definition });
                }
                elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT => {
                    let index = relocation.symbol(LE, false);
                    let Some(symbol) = index.and_then(|i| symbols.symbol(i).ok()) else { continue };
                    let name = symbols.symbol_name(LE, symbol).unwrap_or_default();
                    let is_here = symbol.st_type() == elf::STT_FUNC && !symbol.is_undefined(LE);
                    visit(slot, Import { name, definition: is_here.then(|| symbol.st_value(LE)) });
                }
                _ => {}
            }
        }
    }

    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let symbols = self.symbols();
        let symbol = symbols[..symbols.partition_point(|s| s.addresses.start <= address)].last()?;
        (symbol.addresses.start == address || address < symbol.addresses.end).then_some(symbol)
    }

    /// The functions of both symbol tables, in order of address.
    pub fn symbols(&self) -> &[Symbol] {
        self.symbols.get_or_init(|| self.read_symbols())
    }

    fn read_symbols(&self) -> Vec<Symbol> {
        let sections = self.sections();
        let mut found = Vec::new();
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let Ok(table) = sections.symbols(LE, self.data(), kind) else { continue };
            for symbol in table.iter() {
                let start = symbol.st_value(LE);
                if matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC) && start != 0 {
                    let name = table.symbol_name(LE, symbol).unwrap_or_default();
                    found.push(Symbol {
                        addresses: start..start.saturating_add(symbol.st_size(LE)),
                        is_part: names_a_part(name),
                        never_returns: never_returns(name),
                    });
                }
            }
        }
        found.sort_unstable_by_key(|symbol| (symbol.addresses.start, !symbol.addresses.end));
        found.dedup_by_key(|symbol| symbol.addresses.start);
        found
    }
}

/// GCC, clang and BOLT write `f.cold`, and clang's block sections add `f.eh` and `f.__part.1`.
fn names_a_part(name: &[u8]) -> bool {
    let mut suffixes = name.split(|&byte| byte == b'.').skip(1);
    suffixes.any(|suffix| matches!(suffix, b"cold" | b"warm" | b"eh" | b"__part"))
}
