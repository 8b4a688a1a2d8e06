//! LLVM's raw binary format, and the records that the extensible one shares with it.

use runahead_files::{Cursor, Damage};

use super::ReadError;
use super::intake::Intake;
use super::name_table::NameTable;
use crate::format::binary::{RAW_MAGIC, VERSION};
use crate::samples::{Keyed, deeper};
use crate::{Cutoff, Inlinee, Line, Location, MAX_DEPTH, Name, Samples, Summary, Target};

pub(super) fn after_version(data: &[u8]) -> Result<Cursor<'_>, Damage> {
    let mut cursor = Cursor::new(data);
    cursor.bytes(RAW_MAGIC.len())?;
    match cursor.uleb()? {
        VERSION => Ok(cursor),
        version => Err(cursor.damage(format!("its version is {version}, not {VERSION}"))),
    }
}

/// An index into a table of `length` items.
#[inline]
pub(super) fn index(cursor: &mut Cursor, length: usize) -> Result<u32, Damage> {
    let index = cursor.uleb32()?;
    within(cursor, index.into(), length)
}

#[inline]
pub(super) fn within(cursor: &Cursor, index: u64, length: usize) -> Result<u32, Damage> {
    match index < length as u64 {
        true => Ok(index as u32),
        false => Err(cursor.damage("a name or context is not in its table")),
    }
}

#[inline]
pub(super) fn location(cursor: &mut Cursor) -> Result<Location, Damage> {
    Ok(Location::new(cursor.uleb32()?, cursor.uleb32()?))
}

/// Runs `level` one inlinee further down.
pub(super) fn descend<'a, R>(
    cursor: &mut Cursor<'a>,
    depth: usize,
    level: impl FnOnce(&mut Cursor<'a>, usize) -> Result<R, Damage>,
) -> Result<R, Damage> {
    if depth == MAX_DEPTH {
        return Err(cursor.damage(format!("inlinees are nested more than {MAX_DEPTH} deep")));
    }
    deeper(|| level(cursor, depth + 1))
}

pub(super) fn summary(cursor: &mut Cursor) -> Result<Summary, Damage> {
    let cutoff = |cursor: &mut Cursor| {
        Ok(Cutoff { share: cursor.uleb32()?, min_count: cursor.uleb()?, counts: cursor.uleb()? })
    };
    Ok(Summary {
        total: cursor.uleb()?,
        max_count: cursor.uleb()?,
        max_head: cursor.uleb()?,
        counts: cursor.uleb()?,
        functions: cursor.uleb()?,
        cutoffs: (0..cursor.count()?).map(|_| cutoff(cursor)).collect::<Result<_, Damage>>()?,
    })
}

pub(super) struct Decoder {
    /// The length of the name table.
    names: usize,
    vtables: bool,
    /// Scratch space, since the number of a function's targets is not stored.
    targets: Vec<Target>,
}

impl Decoder {
    pub fn new(names: usize, vtables: bool) -> Self {
        Self { names, vtables, targets: Vec::new() }
    }

    /// A top-level record, and its index in a table of `keys` items.
    pub fn record(&mut self, cursor: &mut Cursor, keys: usize) -> Result<(u32, Samples), Damage> {
        let (head, key) = (cursor.uleb()?, index(cursor, keys)?);
        Ok((key, Samples { head, ..self.body(cursor, 0)? }))
    }

    #[inline]
    fn targets(&mut self, cursor: &mut Cursor, location: Location) -> Result<(), Damage> {
        for _ in 0..cursor.count()? {
            let name = Name(index(cursor, self.names)?);
            self.targets.push(Target { location, name, count: cursor.uleb()? });
        }
        Ok(())
    }

    fn body(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Samples, Damage> {
        let mut samples = Samples { total: cursor.uleb()?, ..Samples::default() };
        let lines = cursor.count()?;
        samples.lines.reserve_exact(lines);
        for _ in 0..lines {
            let location = location(cursor)?;
            samples.lines.push(Line { location, count: cursor.uleb()? });
            self.targets(cursor, location)?;
        }
        samples.targets = self.targets.drain(..).collect();
        let inlinees = cursor.count()?;
        // Each level of a damaged file could claim all the rest of it.
        samples.inlinees.0.reserve_exact(inlinees.min(8));
        for _ in 0..inlinees {
            let (location, name) = (location(cursor)?, Name(index(cursor, self.names)?));
            let callee = descend(cursor, depth, |cursor, depth| self.body(cursor, depth))?;
            samples.inlinees.0.push(Inlinee { location, name, samples: callee });
        }
        // Metadata finds inlinees by search.
        samples.inlinees.0.sort_unstable_by_key(Keyed::key);
        if self.vtables {
            for _ in 0..cursor.count()? {
                let location = location(cursor)?;
                self.targets(cursor, location)?;
            }
            samples.vtables = self.targets.drain(..).collect();
        }
        Ok(samples)
    }
}

pub(super) fn read(data: &[u8], intake: &mut Intake) -> Result<(), ReadError> {
    let mut cursor = after_version(data)?;
    // Records run to the end of the file, so only this count shows a cut between two of them.
    let mut missing = summary(&mut cursor)?.functions;
    let names = intake.resolve_table(NameTable::strings(&mut cursor)?.iter());
    let mut decoder = Decoder::new(names.len(), false);
    intake.add_stream(&names, || {
        if cursor.rest().is_empty() && missing == 0 {
            return Ok(None);
        }
        missing = missing.saturating_sub(1);
        let (key, samples) = decoder.record(&mut cursor, names.len())?;
        Ok(Some((Name(key).into(), samples)))
    })
}
