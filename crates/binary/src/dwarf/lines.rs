//! The line table of one unit.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use gimli::UnitRef;

use super::{DebugInfo, Reader};
use crate::LinkedAddress;

/// A source file as one unit knows it. [`DebugInfo::source_file`] gives its path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId {
    pub(super) unit: u32,
    pub(super) index: u32,
}

impl FileId {
    pub(super) const UNKNOWN: Self = Self { unit: 0, index: u32::MAX };
}

/// A place in the source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    /// The file.
    pub file: FileId,
    /// The line, or 0 for code that belongs to none.
    pub line: u32,
    /// What tells blocks of one line apart, as the compiler encoded it.
    pub discriminator: u32,
}

impl SourceLocation {
    pub(super) const UNKNOWN: Self = Self { file: FileId::UNKNOWN, line: 0, discriminator: 0 };
}

/// A file that the compiler read.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// Its path, joined to the compiler's working directory.
    pub path: PathBuf,
    /// The MD5 of its contents, which DWARF 5 may hold.
    pub md5: Option<[u8; 16]>,
}

/// The location in force from each address on, in address order.
pub(super) fn read(
    info: &DebugInfo,
    id: u32,
) -> gimli::Result<Vec<(LinkedAddress, SourceLocation)>> {
    let Some(program) = info.skeleton(id)?.line_program.clone() else { return Ok(Vec::new()) };
    let mut steps: Vec<(LinkedAddress, SourceLocation)> = Vec::new();
    let (mut sequences, mut first) = (Vec::new(), 0);
    let mut rows = program.rows();
    while let Some((_, row)) = rows.next_row()? {
        let address = LinkedAddress(row.address());
        // Of several rows at one address, the last counts.
        if steps[first..].last().is_some_and(|step| step.0 == address) {
            steps.pop();
        }
        if row.end_sequence() {
            let begin = steps.get(first).map_or(address, |step| step.0).0;
            match info.live(gimli::Range { begin, end: address.0 }) {
                Some(span) => {
                    steps.push((address, SourceLocation::UNKNOWN));
                    sequences.push((span, first..steps.len()));
                }
                None => steps.truncate(first),
            }
            first = steps.len();
            continue;
        }
        let location = SourceLocation {
            file: FileId { unit: id, index: row.file_index() as u32 },
            line: row.line().map_or(0, |line| line.get() as u32),
            discriminator: row.discriminator() as u32,
        };
        if steps[first..].last().is_none_or(|step| step.1 != location) {
            steps.push((address, location));
        }
    }
    steps.truncate(first);
    if sequences.is_sorted_by(|a, b| a.0.end <= b.0.start) {
        return Ok(steps);
    }
    sequences.sort_by_key(|sequence| sequence.0.start);
    // Folded functions share their addresses; the first keeps them.
    sequences.dedup_by(|later, kept| later.0.start < kept.0.end);
    Ok(sequences.into_iter().flat_map(|(_, rows)| &steps[rows]).copied().collect())
}

pub(super) fn source_file<'s>(unit: UnitRef<'_, Reader<'s>>, index: u64) -> Option<SourceFile> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    // Directory 0 is the working directory itself.
    let directory = file.directory(header).filter(|_| file.directory_index() != 0);
    let parts = [
        unit.comp_dir,
        directory.and_then(|directory| unit.attr_string(directory).ok()),
        Some(unit.attr_string(file.path_name()).ok()?),
    ];
    Some(SourceFile {
        path: parts.iter().flatten().map(|part| OsStr::from_bytes(part.slice())).collect(),
        md5: header.file_has_md5().then(|| *file.md5()),
    })
}
