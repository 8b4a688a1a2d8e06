//! `perf.data`, as Linux's `perf.data-file-format.txt` and `perf_event.h` describe it.
//!
//! A file has a header, the events' attributes, the records, and then optional sections. A pipe has
//! only records, among which the attributes and build ids arrive.

mod attributes;
mod compressed;
mod order;
mod records;

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use runahead_files::{Cursor, Damage};

use crate::machine::Machine;
use crate::{Error, Warning};
use compressed::Decompressor;
use records::{Header, Records, kind};

const MAGIC: &[u8] = b"PERFILE2";
const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";
const PIPE_HEADER_BYTES: u64 = 16;
const FILE_HEADER_BYTES: u64 = 104;

/// Bits of the header's set of optional sections.
const BUILD_IDS: u64 = 1 << 2;
const FOLDER_FORMAT: u64 = 1 << 24;

pub(crate) fn has_magic(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(BIG_ENDIAN_MAGIC)
}

pub(crate) fn is_piped(head: &[u8]) -> bool {
    head.strip_prefix(MAGIC).is_some_and(|rest| rest.starts_with(&PIPE_HEADER_BYTES.to_le_bytes()))
}

fn damage(offset: u64, cause: &'static str) -> Error {
    Damage { offset: offset as usize, cause: cause.into() }.into()
}

fn truncated(offset: u64) -> Error {
    Damage { offset: offset as usize, ..Cursor::new(&[]).truncated() }.into()
}

#[derive(Clone, Copy)]
struct Section {
    offset: u64,
    size: u64,
}

impl Section {
    fn parse(cursor: &mut Cursor) -> Result<Self, Damage> {
        Ok(Self { offset: cursor.u64()?, size: cursor.u64()? })
    }

    fn end(self) -> u64 {
        self.offset.saturating_add(self.size)
    }

    fn read(self, file: &mut (impl Read + Seek)) -> Result<Vec<u8>, Error> {
        let length = file.seek(SeekFrom::End(0))?;
        if self.end() > length {
            return Err(truncated(length));
        }
        let mut bytes = vec![0; self.size as usize];
        file.seek(SeekFrom::Start(self.offset))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

pub(crate) fn read_pipe(mut pipe: impl Read, machine: &mut Machine) -> Result<Vec<Warning>, Error> {
    pipe.read_exact(&mut [0; PIPE_HEADER_BYTES as usize])?;
    let mut records = Records::new(machine);
    read_records(pipe, PIPE_HEADER_BYTES, &mut records)?;
    records.finish()
}

pub(crate) fn read_file(
    mut file: impl Read + Seek,
    machine: &mut Machine,
) -> Result<Vec<Warning>, Error> {
    let header = Section { offset: 0, size: FILE_HEADER_BYTES }.read(&mut file)?;
    let mut header = Cursor::new(&header);
    if header.bytes(MAGIC.len())? != MAGIC {
        return Err(Error::Unsupported("it comes from a big-endian machine"));
    }
    let (_, entry_size) = (header.u64()?, header.u64()?);
    let (entries, data) = (Section::parse(&mut header)?, Section::parse(&mut header)?);
    let (_, features) = (Section::parse(&mut header)?, header.u64()?);
    if features & FOLDER_FORMAT != 0 {
        return Err(Error::Unsupported("it is one of the files of `perf record --threads`"));
    } else if entry_size <= 16 || entries.size < entry_size {
        return Err(damage(16, "it describes no event"));
    }
    let length = file.seek(SeekFrom::End(0))?;
    if data.end() > length {
        return Err(truncated(length));
    }

    let mut records = Records::new(machine);
    for entry in entries.read(&mut file)?.chunks_exact(entry_size as usize) {
        let (attributes, ids) = entry.split_at(entry.len() - 16);
        let ids = Section::parse(&mut Cursor::new(ids))?.read(&mut file)?;
        records.add_event(attributes, &ids);
    }
    // The size of the data is written last.
    let is_finished = data.size > 0;
    let mut warnings = Vec::from_iter((!is_finished).then_some(Warning::Unfinished));
    if is_finished && features & BUILD_IDS != 0 {
        let earlier = u64::from((features & (BUILD_IDS - 1)).count_ones());
        let entry = Section { offset: data.end() + 16 * earlier, size: 16 };
        warnings.extend(
            read_build_ids(&mut file, entry, &mut records).err().map(|_| Warning::BuildIds),
        );
    }
    file.seek(SeekFrom::Start(data.offset))?;
    let size = if is_finished { data.size } else { u64::MAX };
    match read_records(file.take(size), data.offset, &mut records) {
        Err(Error::Damaged(damage)) if damage.is_truncation() && !is_finished => {}
        result => result?,
    }
    warnings.extend(records.finish()?);
    Ok(warnings)
}

fn read_build_ids(
    file: &mut (impl Read + Seek),
    entry: Section,
    records: &mut Records,
) -> Result<(), Error> {
    let table = Section::parse(&mut Cursor::new(&entry.read(file)?))?.read(file)?;
    let mut table = Cursor::new(&table);
    while !table.rest().is_empty() {
        let header = Header::parse(table.array()?)?;
        records.add(Header { kind: kind::BUILD_ID, ..header }, table.bytes(header.body_size)?)?;
    }
    Ok(())
}

/// Reads to the end of `source`, which starts at byte `offset` of the input.
fn read_records(source: impl Read, mut offset: u64, records: &mut Records) -> Result<(), Error> {
    let mut source = BufReader::with_capacity(1 << 18, source);
    let mut buffer = vec![0; 1 << 16];
    let mut decompressor = Decompressor::default();
    let at = |offset: u64| move |damage| Damage { offset: offset as usize, ..damage };
    while !source.fill_buf()?.is_empty() {
        let ended = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => truncated(offset),
            _ => error.into(),
        };
        let mut header = [0; Header::BYTES];
        source.read_exact(&mut header).map_err(ended)?;
        let header = Header::parse(header).map_err(at(offset))?;
        let body = &mut buffer[..header.body_size];
        source.read_exact(body).map_err(ended)?;
        let payload = match header.kind {
            kind::COMPRESSED | kind::ALIGNED_COMPRESSED => {
                decompressor.add(header, body, records).map(|()| 0)
            }
            // The decompressor holds back its last window, so these marks would come too early.
            kind::FINISHED_ROUND if decompressor.is_in_use() => Ok(0),
            _ => records.add(header, body),
        };
        let payload = payload.map_err(at(offset))?;
        if payload > 0 && io::copy(&mut (&mut source).take(payload), &mut io::sink())? < payload {
            return Err(truncated(offset));
        }
        offset += (Header::BYTES + header.body_size) as u64 + payload;
    }
    Ok(decompressor.finish(records).map_err(at(offset))?)
}
