//! A kernel module is an object file that the kernel links as it loads it. This does the same for
//! as much as a profile needs: the addresses of its code, symbols and debug info.

use std::mem::offset_of;

use object::elf::{SectionHeader64, Sym64};
use object::read::elf::{ElfFile64, ElfSection64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};

use crate::elf::is_code;
use crate::{Error, Span};

type File<'s> = ElfFile64<'s, Endianness>;

/// Where its code is taken to start. Profiles give the lowest addresses other meanings.
const BASE: u64 = 0x1000;

pub(crate) fn is_module(file: &File) -> bool {
    file.is_little_endian() && file.section_by_name(".modinfo").is_some()
}

/// The kernel frees this code once the module has started, so it keeps it apart.
fn is_for_start(section: &ElfSection64<Endianness>) -> bool {
    section.name_bytes().is_ok_and(|name| name.starts_with(b".init"))
}

/// A copy of the file in which the code sections follow one another as they do in the kernel.
pub(crate) fn laid_out(file: &File) -> Vec<u8> {
    let mut copy = file.data().to_vec();
    let mut set = |offset: usize, value: u64| put(&mut copy, offset as u64, &value.to_le_bytes());
    let place_of = |pointer: *const u8| pointer.addr() - file.data().as_ptr().addr();
    let mut sections: Vec<_> = file.sections().filter(is_code).collect();
    sections.sort_by_key(is_for_start);
    let (mut addresses, mut next) = (vec![0; file.elf_section_table().len()], BASE);
    for section in sections {
        let address = next.checked_next_multiple_of(section.align()).unwrap_or(next);
        let header = std::ptr::from_ref(section.elf_section_header()).cast();
        set(place_of(header) + offset_of!(SectionHeader64<Endianness>, sh_addr), address);
        (addresses[section.index().0], next) = (address, address.saturating_add(section.size()));
    }
    for symbol in file.symbols() {
        if let Some(&start) = symbol.section_index().and_then(|section| addresses.get(section.0)) {
            let entry = std::ptr::from_ref(symbol.elf_symbol()).cast();
            set(
                place_of(entry) + offset_of!(Sym64<Endianness>, st_value),
                start.wrapping_add(symbol.address()),
            );
        }
    }
    copy
}

/// The code that stays loaded, of a file that has been laid out. perf counts offsets from its start.
pub(crate) fn resident_code(file: &File) -> Span {
    let resident = file.sections().filter(|section| is_code(section) && !is_for_start(section));
    let ends = resident.map(|section| section.address().saturating_add(section.size()));
    Span::new(BASE, ends.max().unwrap_or(BASE))
}

/// Fills in the addresses and offsets in `contents`, which are those of `section`.
pub(crate) fn relocate(
    file: &File,
    section: &ElfSection64<Endianness>,
    contents: &mut [u8],
) -> Result<(), Error> {
    for (offset, relocation) in section.relocations() {
        if let (RelocationKind::Absolute, RelocationTarget::Symbol(symbol)) =
            (relocation.kind(), relocation.target())
        {
            let value =
                file.symbol_by_index(symbol)?.address().wrapping_add_signed(relocation.addend());
            put(
                contents,
                offset,
                &value.to_le_bytes()[..usize::from(relocation.size() / 8).min(8)],
            );
        }
    }
    Ok(())
}

fn put(data: &mut [u8], offset: u64, bytes: &[u8]) {
    if let Some(place) =
        data.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..bytes.len()))
    {
        place.copy_from_slice(bytes);
    }
}
