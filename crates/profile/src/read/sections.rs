//! The section table of the extensible binary format.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use flate2::read::ZlibDecoder;
use runahead_files::{Cursor, Damage};

use super::binary::after_version;
use crate::format::section::*;

/// An entry of an extensible binary's section table. It displays as llvm-profdata prints it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Section {
    /// The section's type.
    pub kind: u64,
    /// Common flags in the low half, and those of the type in the high half.
    pub flags: u64,
    /// Where it starts in the file.
    pub offset: usize,
    /// How many bytes it takes there.
    pub size: usize,
}

pub(super) fn table(data: &[u8]) -> Result<Vec<Section>, Damage> {
    let mut cursor = after_version(data)?;
    let mut sections = Vec::new();
    for _ in 0..cursor.u64()? {
        let (kind, flags) = (cursor.u64()?, cursor.u64()?);
        sections.push(Section {
            kind,
            flags,
            offset: cursor.u64()? as usize,
            size: cursor.u64()? as usize,
        });
    }
    if sections.iter().any(|section| section.offset.saturating_add(section.size) > data.len()) {
        return Err(Damage { offset: data.len(), ..cursor.truncated() });
    }
    if sections.iter().map(|section| section.size).sum::<usize>() > cursor.rest().len() {
        return Err(cursor.damage("its sections overlap"));
    }
    Ok(sections)
}

impl Section {
    pub(super) fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// Places damage that was found in this section's contents.
    pub(super) fn locate(&self, damage: Damage) -> Damage {
        let inside = if self.has(COMPRESSED) { 0 } else { damage.offset };
        let cause =
            if damage.is_truncation() { "an item runs past the end" } else { &damage.cause };
        Damage {
            offset: self.offset + inside,
            cause: format!("in {}, {cause}", self.name()).into(),
        }
    }

    /// The contents, unpacked. Memory grows as data arrives, not as the section claims.
    pub(super) fn contents<'a>(&self, data: &'a [u8]) -> Result<Cow<'a, [u8]>, Damage> {
        let stored = &data[self.offset..][..self.size];
        if !self.has(COMPRESSED) {
            return Ok(stored.into());
        }
        let unpack = |mut cursor: Cursor| {
            let (size, packed) = (cursor.uleb()?, cursor.counted_bytes()?);
            let mut plain = Vec::new();
            match ZlibDecoder::new(packed).take(size.saturating_add(1)).read_to_end(&mut plain) {
                Ok(unpacked) if unpacked as u64 == size => Ok(plain.into()),
                _ => Err(cursor.damage("the compressed data is wrong")),
            }
        };
        unpack(Cursor::new(stored)).map_err(|damage| self.locate(damage))
    }

    fn name(&self) -> &'static str {
        match self.kind {
            0 => "InvalidSection",
            SUMMARY => "ProfileSummarySection",
            NAMES => "NameTableSection",
            SYMBOLS => "ProfileSymbolListSection",
            OFFSETS => "FuncOffsetTableSection",
            METADATA => "FunctionMetadata",
            CONTEXTS => "CSNameTableSection",
            PROFILES => "LBRProfileSection",
            _ => "UnknownSection",
        }
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own: &[(u64, &str)] = match self.kind {
            SUMMARY => &[
                (PARTIAL, "partial"),
                (CONTEXT_SENSITIVE, "context"),
                (PRE_INLINED, "preInlined"),
                (FLOW_SENSITIVE, "fs-discriminator"),
            ],
            NAMES if self.has(FIXED_LENGTH) => {
                &[(FIXED_LENGTH, "fixlenmd5"), (UNIQUE_SUFFIXES, "uniq")]
            }
            NAMES => &[(MD5, "md5"), (UNIQUE_SUFFIXES, "uniq")],
            OFFSETS => &[(ORDERED, "ordered")],
            METADATA => &[(PROBE_BASED, "probe"), (HAS_ATTRIBUTES, "attr")],
            _ => &[],
        };
        let flags = [(COMPRESSED, "compressed"), (FLAT, "flat")].iter().chain(own);
        let set: Vec<_> = flags.filter(|flag| self.has(flag.0)).map(|flag| flag.1).collect();
        let Self { offset, size, .. } = self;
        write!(f, "{} - Offset: {offset}, Size: {size}, Flags: {{{}}}", self.name(), set.join(","))
    }
}
