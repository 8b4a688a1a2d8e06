//! The calls from which an exception would land in their own function.

use gimli::{BaseAddresses, CieOrFde, EhFrame, EndianSlice, Pointer, Reader as _, UnwindSection};
use gimli::{DwEhPe, RunTimeEndian, constants as dw};
use object::{Object, ObjectSection};

use crate::{Binary, Span};

type Reader<'s> = EndianSlice<'s, RunTimeEndian>;

impl Binary<'_> {
    /// The code whose calls have a landing pad, sorted. Tables that cannot be read add nothing.
    pub fn guarded_calls(&self) -> Vec<Span> {
        let section = |name| {
            let section = self.image.file.section_by_name(name)?;
            Some((section.address(), Reader::new(section.data().ok()?, self.image.endian())))
        };
        let (Some(frames), Some((base, tables))) =
            (section(".eh_frame"), section(".gcc_except_table"))
        else {
            return Vec::new();
        };
        let (bases, frames) =
            (BaseAddresses::default().set_eh_frame(frames.0), EhFrame::from(frames.1));
        let (mut entries, mut spans) = (frames.entries(&bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(entry) = entry
                && let Ok(function) = entry.parse(EhFrame::cie_from_offset)
                && let Some(Pointer::Direct(address)) = function.lsda()
                && let Some(offset) =
                    address.checked_sub(base).filter(|&at| at < tables.len() as u64)
            {
                let _ = call_sites(
                    tables.range_from(offset as usize..),
                    function.initial_address(),
                    &mut spans,
                );
            }
        }
        spans.sort_unstable();
        spans
    }
}

/// Reads the call-site table of the Itanium C++ ABI.
fn call_sites(mut data: Reader, function: u64, spans: &mut Vec<Span>) -> gimli::Result<()> {
    let encoding = DwEhPe(data.read_u8()?);
    if !encoding.is_absent() {
        let _landing_pad_base = number(&mut data, encoding)?;
    }
    if !DwEhPe(data.read_u8()?).is_absent() {
        let _types = data.read_uleb128()?;
    }
    let (encoding, length) = (DwEhPe(data.read_u8()?), data.read_uleb128()?);
    let mut table = data.split(length as usize)?;
    while !table.is_empty() {
        let (start, size) = (number(&mut table, encoding)?, number(&mut table, encoding)?);
        let (landing_pad, _action) = (number(&mut table, encoding)?, table.read_uleb128()?);
        spans.extend((landing_pad != 0).then(|| Span::sized(function.wrapping_add(start), size)));
    }
    Ok(())
}

fn number(data: &mut Reader, encoding: DwEhPe) -> gimli::Result<u64> {
    match encoding.format() {
        dw::DW_EH_PE_uleb128 => data.read_uleb128(),
        dw::DW_EH_PE_udata4 | dw::DW_EH_PE_sdata4 => data.read_u32().map(u64::from),
        _ => data.read_u64(),
    }
}
