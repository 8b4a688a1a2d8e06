//! LLVM's extensible binary format, read front to back or through its offset table.

use std::borrow::Cow;
use std::mem;

use rayon::prelude::*;
use runahead_files::{Cursor, Damage};

use super::ReadError;
use super::binary::{self, Decoder, descend, index, location};
use super::intake::{Intake, Records, Spelling, Wanted};
use super::name_table::NameTable;
use super::sections::{Section, table};
use crate::format::section::*;
use crate::merge::Batch;
use crate::samples::Keyed;
use crate::{Context, Frame, MAX_DEPTH, Name, Samples, Summary};

/// A section that is not empty, with its contents.
struct Part<'a> {
    section: Section,
    bytes: Cow<'a, [u8]>,
}

impl Part<'_> {
    /// Reads with `read`, starting at `offset`.
    fn at<'p, R>(
        &'p self,
        offset: usize,
        read: impl FnOnce(&mut Cursor<'p>) -> Result<R, Damage>,
    ) -> Result<R, Damage> {
        let mut cursor = Cursor::new(&self.bytes);
        cursor.bytes(offset).and_then(|_| read(&mut cursor)).map_err(|d| self.section.locate(d))
    }

    /// Reads with `read`, which must use up the contents.
    fn whole<'p, R>(
        &'p self,
        read: impl FnOnce(&mut Cursor<'p>) -> Result<R, Damage>,
    ) -> Result<R, Damage> {
        self.at(0, |cursor| {
            let result = read(cursor)?;
            cursor
                .rest()
                .is_empty()
                .then_some(result)
                .ok_or_else(|| cursor.damage("bytes are left over"))
        })
    }
}

fn parts(data: &[u8], needed: impl Fn(&Section) -> bool + Sync) -> Result<Vec<Part<'_>>, Damage> {
    let mut sections = table(data)?;
    sections.retain(|section| section.size > 0 && needed(section));
    let load = |&section: &Section| Ok(Part { section, bytes: section.contents(data)? });
    match sections.iter().any(|section| section.has(COMPRESSED)) {
        true => sections.par_iter().map(load).collect(),
        false => sections.iter().map(load).collect(),
    }
}

pub(super) fn summary(data: &[u8]) -> Result<Option<Summary>, Damage> {
    let parts = parts(data, |section| section.kind == SUMMARY)?;
    parts.first().map(|part| part.whole(binary::summary)).transpose()
}

/// The tables that give meaning to a record's key.
struct Tables<'a> {
    names: NameTable<'a>,
    /// In a context-sensitive file, the section and where each context starts in it.
    contexts: Option<(&'a Part<'a>, Vec<usize>)>,
    metadata: Option<&'a Part<'a>>,
}

fn names<'a>(part: &'a Part) -> Result<NameTable<'a>, Damage> {
    part.whole(|cursor| match (part.section.has(MD5), part.section.has(FIXED_LENGTH)) {
        (_, true) => NameTable::fixed_hashes(cursor),
        (true, _) => NameTable::hashes(cursor),
        _ => NameTable::strings(cursor),
    })
}

/// Visits the frames of one context, the function itself last.
fn frames(cursor: &mut Cursor, names: usize, mut visit: impl FnMut(Frame)) -> Result<(), Damage> {
    let count = cursor.count()?;
    if !(1..=MAX_DEPTH).contains(&count) {
        return Err(cursor.damage(format!("a context has {count} frames, not 1 to {MAX_DEPTH}")));
    }
    for _ in 0..count {
        visit(Frame { name: Name(index(cursor, names)?), location: location(cursor)? });
    }
    Ok(())
}

impl<'a> Tables<'a> {
    fn new(parts: &'a [Part], context_sensitive: bool) -> Result<Self, Damage> {
        let find = |kind| parts.iter().find(|part| part.section.kind == kind);
        let missing =
            |table| Damage { offset: 0, cause: format!("it has no {table} table").into() };
        let names = names(find(NAMES).ok_or_else(|| missing("name"))?)?;
        let mut contexts = None;
        if context_sensitive {
            let part = find(CONTEXTS).ok_or_else(|| missing("context"))?;
            let start = |cursor: &mut Cursor| {
                let start = cursor.offset();
                frames(cursor, names.len(), drop).map(|()| start)
            };
            let starts =
                part.whole(|cursor| (0..cursor.count()?).map(|_| start(cursor)).collect())?;
            contexts = Some((part, starts));
        }
        Ok(Self { names, contexts, metadata: find(METADATA) })
    }

    fn keys(&self) -> usize {
        self.contexts.as_ref().map_or(self.names.len(), |(_, starts)| starts.len())
    }

    #[inline]
    fn frames(&self, key: u32, mut visit: impl FnMut(Frame)) -> Result<(), Damage> {
        let Some((part, starts)) = &self.contexts else {
            visit(Frame { name: Name(key), location: Default::default() });
            return Ok(());
        };
        part.at(starts[key as usize], |cursor| frames(cursor, self.names.len(), visit))
    }

    /// For each key, where its metadata starts, or 0.
    fn metadata_starts(&self) -> Result<Vec<usize>, Damage> {
        let Some(part) = self.metadata else { return Ok(Vec::new()) };
        let mut starts = vec![0; self.keys()];
        part.whole(|cursor| {
            while !cursor.rest().is_empty() {
                let key = index(cursor, starts.len())?;
                starts[key as usize] = cursor.offset();
                self.metadata(cursor, &part.section, None, 0)?;
            }
            Ok(starts)
        })
    }

    /// Reads the metadata of a function and its inlinees, into `samples` if given.
    fn metadata(
        &self,
        cursor: &mut Cursor,
        section: &Section,
        mut samples: Option<&mut Samples>,
        depth: usize,
    ) -> Result<(), Damage> {
        let checksum = if section.has(PROBE_BASED) { cursor.uleb()? } else { 0 };
        let attributes = if section.has(HAS_ATTRIBUTES) { cursor.uleb32()? } else { 0 };
        if let Some(samples) = &mut samples {
            (samples.checksum, samples.attributes) = (checksum, attributes);
        }
        let inlinees = if self.contexts.is_some() { 0 } else { cursor.count()? };
        for _ in 0..inlinees {
            let key = (location(cursor)?, Name(index(cursor, self.names.len())?));
            let callee = samples.as_deref_mut().and_then(|samples| {
                let at = samples.inlinees().binary_search_by_key(&key, Keyed::key).ok()?;
                Some(&mut samples.inlinees.0[at].samples)
            });
            descend(cursor, depth, |cursor, depth| self.metadata(cursor, section, callee, depth))?;
        }
        Ok(())
    }
}

/// Decodes records, and joins each with its context and metadata.
struct Reader<'a> {
    tables: &'a Tables<'a>,
    decoder: Decoder,
    metadata_starts: Vec<usize>,
    seen: Vec<bool>,
}

impl Reader<'_> {
    fn record(&mut self, cursor: &mut Cursor) -> Result<(Context, Samples), Damage> {
        let tables = self.tables;
        let (key, mut samples) = self.decoder.record(cursor, tables.keys())?;
        if mem::replace(&mut self.seen[key as usize], true) {
            return Err(cursor.damage("a function has two records"));
        }
        if let Some(part) = tables.metadata
            && let start @ 1.. = self.metadata_starts[key as usize]
        {
            part.at(start, |cursor| tables.metadata(cursor, &part.section, Some(&mut samples), 0))?;
        }
        let (mut callers, mut last) = (Vec::new(), None);
        tables.frames(key, |frame| callers.extend(last.replace(frame)))?;
        let name = last.expect("a context has a frame").name;
        Ok((Context { callers: callers.into(), name }, samples))
    }

    /// The records of `profiles` that its table of `offsets` lists under wanted names.
    fn wanted_records(
        &mut self,
        profiles: &Part,
        offsets: &Part,
        wanted: &Wanted,
    ) -> Result<Records, Damage> {
        let tables = self.tables;
        let wanted: Vec<_> = tables.names.iter().map(|name| wanted.has(name)).collect();
        let (mut chosen, mut listed) = (Vec::new(), vec![false; tables.keys()]);
        offsets.whole(|cursor| {
            for _ in 0..cursor.count()? {
                let (key, start) = (index(cursor, listed.len())?, cursor.uleb()?);
                let mut is_wanted = false;
                if !mem::replace(&mut listed[key as usize], true) {
                    tables.frames(key, |frame| is_wanted |= wanted[frame.name.index()])?;
                }
                chosen.extend(is_wanted.then_some((start as usize, key)));
            }
            Ok(())
        })?;
        chosen.sort_unstable();
        let mut end = 0;
        let read = |(start, key): (usize, u32)| {
            profiles.at(start, |cursor| {
                let record = self.record(cursor)?;
                let apart = mem::replace(&mut end, cursor.offset()) <= start;
                (apart && self.seen[key as usize])
                    .then_some(record)
                    .ok_or_else(|| cursor.damage("the offset table points to the wrong record"))
            })
        };
        chosen.into_iter().map(read).collect()
    }
}

/// Adds a few records, and resolves only the names that they use.
fn add_few(records: Records, table: &NameTable, intake: &mut Intake) -> Result<(), ReadError> {
    let mut used = Vec::new();
    for (context, samples) in &records {
        used.extend(context.frames().map(|frame| frame.name));
        samples.walk(&mut |samples| {
            used.extend(samples.targets().iter().chain(samples.vtables()).map(|t| t.name));
            used.extend(samples.inlinees().iter().map(|inlinee| inlinee.name));
        });
    }
    let spellings = used.iter().map(|name| table.get(name.index()));
    let mut names = vec![Name(0); table.len()];
    for (local, name) in used.iter().zip(intake.resolve_table(spellings)) {
        names[local.index()] = name;
    }
    intake.add(vec![Batch { records, names: &names }])
}

pub(super) fn read(data: &[u8], intake: &mut Intake) -> Result<(), ReadError> {
    let options = intake.options;
    let parts = parts(data, |section| match section.kind {
        SUMMARY | NAMES | CONTEXTS | METADATA => true,
        SYMBOLS => !options.skip_symbols,
        OFFSETS => options.functions.is_some(),
        PROFILES => !(options.skip_flat && section.has(FLAT)),
        _ => false,
    })?;
    let of_kind = |kind| parts.iter().filter(move |part| part.section.kind == kind);
    let flag = |kind, flag| of_kind(kind).any(|part| part.section.has(flag));
    let kind = &mut intake.kind;
    kind.context_sensitive = flag(SUMMARY, CONTEXT_SENSITIVE);
    kind.probe_based = flag(METADATA, PROBE_BASED);
    kind.pre_inlined = flag(SUMMARY, PRE_INLINED);
    kind.flow_sensitive |= flag(SUMMARY, FLOW_SENSITIVE);
    kind.partial = flag(SUMMARY, PARTIAL);
    kind.unique_suffixes = flag(NAMES, UNIQUE_SUFFIXES);
    of_kind(SUMMARY).try_for_each(|part| part.whole(binary::summary).map(drop))?;
    if let Some(third) = of_kind(PROFILES).nth(2) {
        return Err(third.section.locate(Cursor::new(&[]).damage("there are too many")).into());
    }

    let tables = &Tables::new(&parts, kind.context_sensitive)?;
    let mut reader = Reader {
        tables,
        decoder: Decoder::new(tables.names.len(), flag(SUMMARY, HAS_VTABLES)),
        metadata_starts: tables.metadata_starts()?,
        seen: vec![false; tables.keys()],
    };
    let mut names = None;
    for profiles in of_kind(PROFILES) {
        let offsets = of_kind(OFFSETS).find(|o| o.section.has(FLAT) == profiles.section.has(FLAT));
        if let (Some(wanted), Some(offsets)) = (&intake.wanted, offsets) {
            add_few(reader.wanted_records(profiles, offsets, wanted)?, &tables.names, intake)?;
            continue;
        }
        let names = names.get_or_insert_with(|| intake.resolve_table(tables.names.iter()));
        let mut cursor = Cursor::new(&profiles.bytes);
        intake.add_stream(names, || {
            let record = (!cursor.rest().is_empty()).then(|| reader.record(&mut cursor));
            Ok(record.transpose().map_err(|damage| profiles.section.locate(damage))?)
        })?;
    }
    for part in of_kind(SYMBOLS) {
        let symbols: Vec<_> = part.whole(|cursor| {
            let next =
                || (!cursor.rest().is_empty()).then(|| cursor.c_string().map(Spelling::Text));
            std::iter::from_fn(next).collect()
        })?;
        intake.add_symbols(symbols);
    }
    Ok(())
}
