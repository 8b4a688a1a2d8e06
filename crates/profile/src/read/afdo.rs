//! GCC's AutoFDO format, versions 1 to 3.

use runahead_files::{Cursor, Damage};

use super::ReadError;
use super::binary::{descend, within};
use super::intake::{Intake, Spelling};
use crate::format::afdo::*;
use crate::{Inlinee, Line, Location, Name, Samples, Target};

/// "*704", which create_gcov stamps on any layout unless it is given a version.
const DEFAULT_VERSION: u32 = 0x3430_372a;

fn location(cursor: &mut Cursor) -> Result<Location, Damage> {
    cursor.u32().map(|word| Location::new(word >> 16, word & 0xffff))
}

/// Enters a section, and returns the bytes that it claims to have.
fn section(cursor: &mut Cursor, tag: u32) -> Result<usize, Damage> {
    match cursor.u32()? {
        found if found == tag => Ok(cursor.u32()? as usize * 4),
        found => Err(cursor.damage(format!("section {found:#x} is where {tag:#x} belongs"))),
    }
}

/// A string whose length is in units of `unit` bytes, and includes NULs.
fn string<'a>(cursor: &mut Cursor<'a>, unit: usize) -> Result<&'a [u8], Damage> {
    let length = cursor.u32()? as usize * unit;
    let bytes = cursor.bytes(length)?;
    Ok(&bytes[..memchr::memchr(0, bytes).unwrap_or(length)])
}

fn names<'a>(cursor: &mut Cursor<'a>, version: u32) -> Result<Vec<Spelling<'a>>, Damage> {
    section(cursor, NAMES)?;
    if version == 3 {
        (0..cursor.u32()?).try_for_each(|_| string(cursor, 1).map(drop))?;
    }
    let count = cursor.u32()?;
    // Some create_gcov releases stamp version 2 on padded strings. The first name is empty, and
    // shows which they are.
    let padded = match version {
        1 => true,
        2 => count > 1 && cursor.rest().starts_with(&[1, 0, 0, 0, 0, 0, 0, 0]),
        _ => false,
    };
    let mut name = || {
        let text = string(cursor, if padded { 4 } else { 1 })?;
        cursor.bytes(if version == 3 { 4 } else { 0 })?; // Its source file.
        Ok(Spelling::Text(text))
    };
    (0..count).map(|_| name()).collect()
}

fn instance(cursor: &mut Cursor, names: usize, depth: usize) -> Result<(Name, Samples), Damage> {
    let index = cursor.u32()?;
    let name = Name(within(cursor, index.into(), names)?);
    let (lines, inlinees) = (cursor.u32()?, cursor.u32()?);
    let mut samples = Samples::default();
    for _ in 0..lines {
        let (location, targets, count) = (location(cursor)?, cursor.u32()?, cursor.u64()?);
        samples.lines.push(Line { location, count });
        samples.total = samples.total.saturating_add(count);
        for _ in 0..targets {
            if cursor.u32()? != INDIRECT_CALL {
                return Err(cursor.damage("a histogram is not one of call targets"));
            }
            let (index, count) = (cursor.u64()?, cursor.u64()?);
            samples.targets.push(Target {
                location,
                name: Name(within(cursor, index, names)?),
                count,
            });
        }
    }
    for _ in 0..inlinees {
        let location = location(cursor)?;
        let (name, callee) =
            descend(cursor, depth, |cursor, depth| instance(cursor, names, depth))?;
        samples.total = samples.total.saturating_add(callee.total);
        samples.inlinees.0.push(Inlinee { location, name, samples: callee });
    }
    Ok((name, samples))
}

pub(super) fn read(data: &[u8], intake: &mut Intake) -> Result<(), ReadError> {
    let cursor = &mut Cursor::new(data);
    let (_magic, version, _stamp) = (cursor.u32()?, cursor.u32()?, cursor.u32()?);
    let has_summary = cursor.rest().starts_with(&SUMMARY.to_le_bytes());
    let version = match version {
        1..=3 => version,
        DEFAULT_VERSION if has_summary => 3,
        DEFAULT_VERSION => 2,
        ..=0xffff => {
            let cause = format!("this is AutoFDO version {version}; versions 1 to 3 can be read");
            return Err(ReadError::Content(cause));
        }
        _ => {
            let cause =
                "this is GCC's instrumentation profile, not a sample profile; gcov-tool reads it";
            return Err(ReadError::Content(cause.into()));
        }
    };
    if has_summary {
        cursor.bytes(4 + 5 * 8)?;
        let cutoffs = cursor.u64()? as usize;
        cursor.bytes(cutoffs.saturating_mul(4 + 2 * 8))?;
    }
    let names = intake.resolve_table(names(cursor, version)?);
    section(cursor, FUNCTIONS)?;
    let mut functions = 0..cursor.u32()?;
    intake.add_stream(&names, || {
        if functions.next().is_none() {
            return Ok(None);
        }
        let head = cursor.u64()?;
        cursor.bytes(if version == 3 { 8 } else { 0 })?; // The time of its first run.
        let (name, samples) = instance(cursor, names.len(), 0)?;
        Ok(Some((name.into(), Samples { head, ..samples })))
    })?;
    // Nothing in these is needed, but a file without them has been cut short.
    let modules = section(cursor, MODULES)?;
    cursor.bytes(modules.max(4))?;
    let working_set = section(cursor, WORKING_SET)?;
    cursor.bytes(working_set)?;
    Ok(())
}
