//! A bitstream as a profile.

use std::ops::Range;

use super::bits::{Bits, Entry};
use super::encode::{MAGIC, OLD_VERSION, VERSION, block, record};
use crate::tree::{Builder, Draft};
use crate::{Functions, Place, Profile, ReadError, Root, Version};

/// The start of the metadata block, before which LLVM 19's writer puts nothing.
const BARE_START: [u8; 4] = [0x21, 0x08, 0, 0];

pub fn recognizes(data: &[u8]) -> bool {
    data.starts_with(&MAGIC) || data.starts_with(&BARE_START)
}

pub fn read(data: &[u8]) -> Result<Profile, ReadError> {
    let mut bits = Bits::new(data, if data.starts_with(&MAGIC) { MAGIC.len() } else { 0 });
    let mut profile = Profile { version: read_version(&mut bits)?, ..Profile::default() };
    while let Some(id) = next_block(&mut bits)? {
        match (profile.version, id) {
            (Version::One, block::OLD_CONTEXT) => read_root(&mut bits, &mut profile)?,
            (Version::Four, block::CONTEXTS) => {
                while next_of(&mut bits, block::ROOT)? {
                    read_root(&mut bits, &mut profile)?;
                }
            }
            (Version::Four, block::FLAT_PROFILES) => read_functions(&mut bits, &mut profile.flat)?,
            _ => return Err(misplaced(&bits, id)),
        }
    }
    bits.finish()?;
    Ok(profile)
}

fn read_version(bits: &mut Bits) -> Result<Version, ReadError> {
    let mut first = bits.next()?;
    if let Entry::Block(block::INFO) = first {
        if let Some(id) = next_block(bits)? {
            return Err(misplaced(bits, id));
        }
        first = bits.next()?;
    }
    let (Entry::Block(block::METADATA), Entry::Record(record::VERSION)) = (first, bits.next()?)
    else {
        return Err(bits.damage("the version is missing"));
    };
    match only_operand(bits)? {
        OLD_VERSION => Ok(Version::One),
        VERSION => Ok(Version::Four),
        other => Err(bits.place.error(format!(
            "this is version {other}, and runahead reads versions {OLD_VERSION} and {VERSION} \
             (LLVM 19 to 22); convert it to YAML with the llvm-ctxprof-util of its release"
        ))),
    }
}

/// The id of the next block within the current one. As in LLVM, unknown records are passed over.
fn next_block(bits: &mut Bits) -> Result<Option<u64>, ReadError> {
    loop {
        match bits.next()? {
            Entry::End => return Ok(None),
            Entry::Block(id) => return Ok(Some(id)),
            Entry::Record(_) => {}
        }
    }
}

/// Whether another block follows, in one that holds only blocks of `expected`.
fn next_of(bits: &mut Bits, expected: u64) -> Result<bool, ReadError> {
    match next_block(bits)? {
        Some(id) if id != expected => Err(misplaced(bits, id)),
        next => Ok(next.is_some()),
    }
}

fn misplaced(bits: &Bits, id: u64) -> ReadError {
    bits.damage(format_args!("block {id} does not belong here"))
}

fn only_operand(bits: &Bits) -> Result<u64, ReadError> {
    match bits.operands[..] {
        [operand] => Ok(operand),
        _ => Err(bits.damage("this record must hold one number")),
    }
}

/// The records of a function's block.
struct Fields {
    place: Place,
    guid: Option<u64>,
    site: Option<u64>,
    total_entries: Option<u64>,
    counters: Range<usize>,
}

impl Fields {
    fn new(bits: &Bits) -> Self {
        Self { place: bits.place, guid: None, site: None, total_entries: None, counters: 0..0 }
    }

    /// Takes records up to the next inner block, whose id it returns, or to the end.
    fn read(&mut self, bits: &mut Bits, counters: &mut Vec<u64>) -> Result<Option<u64>, ReadError> {
        loop {
            match bits.next()? {
                Entry::End => return Ok(None),
                Entry::Block(id) => return Ok(Some(id)),
                Entry::Record(record::GUID) => self.guid = Some(only_operand(bits)?),
                Entry::Record(record::SITE) => self.site = Some(only_operand(bits)?),
                Entry::Record(record::TOTAL_ENTRIES) => {
                    self.total_entries = Some(only_operand(bits)?);
                }
                Entry::Record(record::COUNTERS) => {
                    self.counters = counters.len()..counters.len() + bits.operands.len();
                    counters.extend_from_slice(&bits.operands);
                }
                Entry::Record(_) => {}
            }
        }
    }

    fn draft(&self, bits: &mut Bits, is_callee: bool) -> Result<Draft, ReadError> {
        let site = if is_callee { self.site } else { Some(0) };
        let missing = match (self.guid, site) {
            (None, _) => "GUID",
            (_, None) => "call site",
            _ if self.counters.is_empty() => "counters",
            (Some(guid), Some(site)) => {
                return Ok(Draft {
                    guid,
                    site,
                    counters: self.counters.clone(),
                    place: self.place,
                });
            }
        };
        bits.place = self.place;
        Err(bits.damage(format_args!("this function has no {missing}")))
    }
}

fn read_functions(bits: &mut Bits, functions: &mut Functions) -> Result<(), ReadError> {
    while next_of(bits, block::FLAT)? {
        let (mut fields, mut counters) = (Fields::new(bits), Vec::new());
        if let Some(id) = fields.read(bits, &mut counters)? {
            return Err(misplaced(bits, id));
        }
        let Draft { guid, counters: range, place, .. } = fields.draft(bits, false)?;
        if functions.insert(guid, counters.split_off(range.start)).is_some() {
            return Err(place.error(format!("function {guid} is listed twice")));
        }
    }
    Ok(())
}

fn read_root(bits: &mut Bits, profile: &mut Profile) -> Result<(), ReadError> {
    let is_old = profile.version == Version::One;
    let callee_block = if is_old { block::OLD_CONTEXT } else { block::CONTEXT };
    let (mut builder, mut unhandled) = (Builder::default(), Functions::new());
    let (mut fields, mut mark, mut callers) = (Fields::new(bits), 0, Vec::new());
    loop {
        match fields.read(bits, &mut builder.counters)? {
            Some(id) if id == callee_block => {
                callers.push((fields, mark));
                (fields, mark) = (Fields::new(bits), builder.mark());
            }
            Some(block::UNHANDLED) if callers.is_empty() && !is_old => {
                read_functions(bits, &mut unhandled)?;
            }
            Some(id) => return Err(misplaced(bits, id)),
            None => {
                builder.add(fields.draft(bits, !callers.is_empty())?, mark)?;
                let Some(caller) = callers.pop() else { break };
                (fields, mark) = caller;
            }
        }
    }
    let root = Root::new(builder.finish(), fields.total_entries, unhandled);
    profile.add_root(root, fields.place)
}
