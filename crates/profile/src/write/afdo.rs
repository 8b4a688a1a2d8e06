//! GCC's AutoFDO format, versions 2 and 3.

use std::io::Write;

use super::name_table::{NameTable, refuse_names, refuse_nul};
use super::{WriteError, order};
use crate::format::afdo::*;
use crate::samples::deeper;
use crate::{Location, Name, Names, Profile, Samples, Summary};

const WORKING_SET_ENTRIES: u32 = 128;

struct Writer<'a> {
    out: Vec<u8>,
    names: &'a Names,
    table: &'a NameTable,
}

impl Writer<'_> {
    fn u32(&mut self, value: u32) {
        self.out.extend(value.to_le_bytes());
    }

    fn u64(&mut self, value: u64) {
        self.out.extend(value.to_le_bytes());
    }

    /// GCC's counts are signed.
    fn count(&mut self, count: u64) {
        self.u64(count.min(i64::MAX as u64));
    }

    fn length(&mut self, length: usize) {
        self.u32(length as u32);
    }

    /// Name 0 is the empty string.
    fn index(&self, name: Name) -> u32 {
        self.table.index(name) + 1
    }

    fn location(&mut self, location: Location) {
        self.u32(location.offset << 16 | location.discriminator);
    }

    /// A tag, the length of the contents in words, and the contents.
    fn section(&mut self, tag: u32, contents: impl FnOnce(&mut Self)) {
        self.u32(tag);
        self.u32(0);
        let start = self.out.len();
        contents(self);
        let words = (self.out.len() - start).div_ceil(4) as u32;
        self.out[start - 4..start].copy_from_slice(&words.to_le_bytes());
    }

    fn summary(&mut self, summary: &Summary) {
        let Summary { total, max_count, max_head, counts, functions, ref cutoffs } = *summary;
        self.u32(SUMMARY);
        for number in [total, max_count, max_head, counts, functions, cutoffs.len() as u64] {
            self.count(number);
        }
        for cutoff in cutoffs {
            self.u32(cutoff.share);
            self.count(cutoff.min_count);
            self.count(cutoff.counts);
        }
    }

    fn name_table(&mut self, version: u32) {
        let (names, list) = (self.names, &self.table.sorted);
        if version >= 3 {
            self.u32(0); // Source files.
        }
        self.length(list.len() + 1);
        for text in [&[][..]].into_iter().chain(list.iter().map(|&name| names.text(name))) {
            self.length(text.len() + 1);
            self.out.extend(text);
            self.out.push(0);
            if version >= 3 {
                self.u32(NO_FILE);
            }
        }
    }

    fn instance(&mut self, name: Name, samples: &Samples) {
        self.u32(self.index(name));
        self.length(samples.lines().len());
        self.length(samples.inlinees().len());
        for (line, targets) in order::lines(samples, self.names) {
            self.location(line.location);
            self.length(targets.len());
            self.count(line.count);
            for target in &*targets {
                self.u32(INDIRECT_CALL);
                self.u64(self.index(target.name).into());
                self.count(target.count);
            }
        }
        for inlinee in order::inlinees(samples, self.names) {
            self.location(inlinee.location);
            deeper(|| self.instance(inlinee.name, &inlinee.samples));
        }
    }
}

pub(super) fn write(
    profile: &Profile,
    version: u32,
    out: &mut dyn Write,
) -> Result<(), WriteError> {
    profile.require_lines("GCC")?;
    let too_wide = |at: Location| at.offset.max(at.discriminator) > 0xffff;
    if profile.any(|samples| {
        samples.lines().iter().any(|line| too_wide(line.location))
            || samples.inlinees().iter().any(|inlinee| too_wide(inlinee.location))
    }) {
        return Err(WriteError::Unsupported(
            "the GCC format cannot hold a line or discriminator above 65535; write extbinary or text"
                .into(),
        ));
    }
    let (names, table) = (&profile.names, &NameTable::new(profile, false));
    let why = "is a hash, which GCC cannot match; start from a profile with plain names";
    refuse_names(&table.sorted, names, |name| names.is_hashed(name), why)?;
    refuse_nul(&table.sorted, names)?;

    let mut writer = Writer { out: MAGIC.to_vec(), names, table };
    writer.u32(version);
    writer.u32(0);
    if version >= 3 {
        writer.summary(&profile.summary());
    }
    writer.section(NAMES, |writer| writer.name_table(version));
    writer.section(FUNCTIONS, |writer| {
        writer.length(profile.functions().len());
        for (context, samples) in profile.hottest_first() {
            writer.count(samples.head);
            if version >= 3 {
                writer.u64(0); // The time of its first run is unknown.
            }
            writer.instance(context.name, samples);
        }
    });
    writer.section(MODULES, |writer| writer.u32(0));
    writer.section(WORKING_SET, |writer| {
        let shares: Vec<_> =
            (1..=WORKING_SET_ENTRIES).map(|part| part * 1_000_000 / WORKING_SET_ENTRIES).collect();
        for cutoff in profile.summary_at(&shares).cutoffs {
            writer.u32(cutoff.counts.try_into().unwrap_or(u32::MAX));
            writer.count(cutoff.min_count);
        }
    });
    Ok(out.write_all(&writer.out)?)
}
