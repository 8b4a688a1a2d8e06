//! LLVM's extensible binary format.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use memchr::memmem;
use rayon::prelude::*;
use runahead_files::put_uleb;

use super::binary::{Records, put_length, put_location, put_summary};
use super::name_table::{NameTable, put_strings, sort_names};
use super::{BATCH, WriteError, WriteOptions, order};
use crate::format::binary::{EXTENSIBLE_MAGIC, VERSION};
use crate::format::section::*;
use crate::samples::deeper;
use crate::{Context, Profile, Samples};

struct Section {
    kind: u64,
    flags: u64,
    bytes: Vec<u8>,
}

impl Section {
    fn compress(&mut self) -> io::Result<()> {
        self.flags |= COMPRESSED;
        if !self.bytes.is_empty() {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&self.bytes)?;
            let (plain, packed) = (self.bytes.len(), encoder.finish()?);
            self.bytes.clear();
            put_length(&mut self.bytes, plain);
            put_length(&mut self.bytes, packed.len());
            self.bytes.extend(packed);
        }
        Ok(())
    }
}

/// A record with its index in the table of contexts, or else of names.
type Keyed<'a> = (u32, &'a Samples);

fn flag(set: bool, flag: u64) -> u64 {
    if set { flag } else { 0 }
}

struct Writer<'a> {
    profile: &'a Profile,
    records: Records<'a>,
    options: WriteOptions,
}

impl<'a> Writer<'a> {
    fn summary(&self) -> Section {
        let (kind, mut bytes) = (self.profile.kind, Vec::new());
        put_summary(&mut bytes, &self.profile.summary());
        let flags = flag(kind.partial, PARTIAL)
            | flag(kind.context_sensitive, CONTEXT_SENSITIVE)
            | flag(kind.flow_sensitive, FLOW_SENSITIVE)
            | flag(kind.pre_inlined, PRE_INLINED)
            | flag(self.options.vtables, HAS_VTABLES);
        Section { kind: SUMMARY, flags, bytes }
    }

    fn names(&self) -> Result<Section, WriteError> {
        let (names, list) = (&self.profile.names, &self.records.table.sorted);
        let any_hashed = list.iter().any(|&name| names.is_hashed(name));
        let md5 = self.options.md5 || any_hashed;
        let mut bytes = Vec::new();
        put_length(&mut bytes, list.len());
        if md5 {
            bytes.par_extend(list.par_iter().flat_map_iter(|&name| names.guid(name).to_le_bytes()));
        } else {
            put_strings(&mut bytes, list, names)?;
        }
        // Without this flag the compiler drops the suffix before hashing, and misses the function.
        let suffix = memmem::Finder::new(".__uniq.");
        let unique = any_hashed && self.profile.kind.unique_suffixes
            || list.iter().any(|&name| suffix.find(names.text(name)).is_some());
        let flags = flag(md5, MD5 | FIXED_LENGTH) | flag(unique, UNIQUE_SUFFIXES);
        Ok(Section { kind: NAMES, flags, bytes })
    }

    /// The table of contexts, and the records with their keys.
    fn keys(&self, records: &[(&Context, &'a Samples)]) -> (Section, Vec<Keyed<'a>>) {
        let table = self.records.table;
        let mut keyed: Vec<_> = records.iter().map(|(c, s)| (table.index(c.name), *s)).collect();
        let count = if self.profile.kind.context_sensitive { records.len() } else { 0 };
        let frames = |index: usize| records[index].0.frames();
        let ranks = |index| frames(index).map(|frame| (table.index(frame.name), frame.location));
        let mut order: Vec<_> = (0..count).collect();
        order.par_sort_unstable_by(|&a, &b| ranks(a).cmp(ranks(b)));
        let mut bytes = Vec::new();
        put_length(&mut bytes, count);
        for (key, index) in (0..).zip(order) {
            keyed[index].0 = key;
            put_length(&mut bytes, records[index].0.callers.len() + 1);
            for frame in frames(index) {
                table.put(&mut bytes, frame.name);
                put_location(&mut bytes, frame.location);
            }
        }
        (Section { kind: CONTEXTS, flags: 0, bytes }, keyed)
    }

    /// The offset table and the records that it points to.
    fn profiles(&self, records: &[Keyed], flags: u64) -> [Section; 2] {
        let encode = |batch: &[Keyed]| {
            let (mut bytes, mut offsets) = (Vec::new(), Vec::with_capacity(batch.len()));
            for &(key, samples) in batch {
                offsets.push((key, bytes.len()));
                self.records.put(&mut bytes, key, samples);
            }
            (bytes, offsets)
        };
        let batches: Vec<_> = records.par_chunks(BATCH).map(encode).collect();
        let mut bytes = Vec::with_capacity(batches.iter().map(|batch| batch.0.len()).sum());
        let mut offsets = Vec::with_capacity(records.len());
        for (batch, starts) in batches {
            offsets.extend(starts.into_iter().map(|(key, start)| (key, bytes.len() + start)));
            bytes.extend(batch);
        }
        // The compiler finds the contexts under a function as a run of this table.
        let ordered = self.profile.kind.context_sensitive;
        if ordered {
            offsets.sort_unstable();
        }
        let mut table = Vec::new();
        put_length(&mut table, offsets.len());
        for (key, offset) in offsets {
            put_uleb(&mut table, key.into());
            put_length(&mut table, offset);
        }
        [
            Section { kind: OFFSETS, flags: flags | flag(ordered, ORDERED), bytes: table },
            Section { kind: PROFILES, flags, bytes },
        ]
    }

    fn symbols(&self) -> Result<Section, WriteError> {
        let (names, mut bytes) = (&self.profile.names, Vec::new());
        put_strings(&mut bytes, &sort_names(&self.profile.symbols, names), names)?;
        Ok(Section { kind: SYMBOLS, flags: 0, bytes })
    }

    fn metadata(&self, records: &[Keyed]) -> Section {
        let kind = self.profile.kind;
        let attributes = kind.context_sensitive
            || kind.pre_inlined
            || self.profile.any(|samples| samples.attributes != 0);
        let flags = flag(kind.probe_based, PROBE_BASED) | flag(attributes, HAS_ATTRIBUTES);
        let mut bytes = Vec::new();
        for &(key, samples) in records.iter().filter(|_| flags != 0) {
            put_uleb(&mut bytes, key.into());
            self.put_metadata(&mut bytes, samples, flags);
        }
        Section { kind: METADATA, flags, bytes }
    }

    fn put_metadata(&self, out: &mut Vec<u8>, samples: &Samples, flags: u64) {
        if flags & PROBE_BASED != 0 {
            put_uleb(out, samples.checksum);
        }
        if flags & HAS_ATTRIBUTES != 0 {
            put_uleb(out, samples.attributes.into());
        }
        if !self.profile.kind.context_sensitive {
            put_length(out, samples.inlinees().len());
            for inlinee in order::inlinees(samples, &self.profile.names) {
                put_location(out, inlinee.location);
                self.records.table.put(out, inlinee.name);
                deeper(|| self.put_metadata(out, &inlinee.samples, flags));
            }
        }
    }
}

pub(super) fn write(
    profile: &Profile,
    options: WriteOptions,
    out: &mut dyn Write,
) -> Result<(), WriteError> {
    if options.split_layout && profile.kind.context_sensitive {
        return Err(WriteError::Unsupported(
            "the split layout cannot hold a context-sensitive profile; nest it first".into(),
        ));
    }
    let (table, hottest) =
        rayon::join(|| NameTable::new(profile, options.vtables), || profile.hottest_first());
    let records = Records { names: &profile.names, table: &table, vtables: options.vtables };
    let writer = Writer { profile, records, options };
    let (contexts, keyed) = writer.keys(&hottest);
    let (summary, names) = rayon::join(|| writer.summary(), || writer.names());

    let mut sections = vec![summary, names?];
    // The header lists an offset table before its records, but LLVM stores it after them.
    let file_order: &[usize] = if options.split_layout {
        let (flat, nested): (Vec<_>, Vec<_>) =
            keyed.iter().partition(|(_, samples)| samples.inlinees().is_empty());
        sections.extend(writer.profiles(&nested, 0));
        sections.extend(writer.profiles(&flat, FLAT));
        &[0, 1, 3, 2, 5, 4, 6, 7]
    } else {
        sections.push(contexts);
        sections.extend(writer.profiles(&keyed, 0));
        &[0, 1, 2, 4, 5, 3, 6]
    };
    sections.extend([writer.symbols()?, writer.metadata(&keyed)]);
    if options.compress {
        sections.par_iter_mut().try_for_each(Section::compress)?;
    }

    let mut header = EXTENSIBLE_MAGIC.to_vec();
    put_uleb(&mut header, VERSION);
    header.extend((sections.len() as u64).to_le_bytes());
    let first = header.len() + 32 * sections.len();
    for (index, section) in sections.iter().enumerate() {
        let before = file_order.iter().take_while(|&&other| other != index);
        let offset = first + before.map(|&other| sections[other].bytes.len()).sum::<usize>();
        let entry = [section.kind, section.flags, offset as u64, section.bytes.len() as u64];
        header.extend(entry.into_iter().flat_map(u64::to_le_bytes));
    }
    out.write_all(&header)?;
    Ok(file_order.iter().try_for_each(|&index| out.write_all(&sections[index].bytes))?)
}
