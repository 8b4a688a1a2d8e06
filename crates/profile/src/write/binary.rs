//! LLVM's raw binary format, and the records that the extensible one shares with it.

use std::io::Write;

use runahead_files::put_uleb;

use super::name_table::{NameTable, put_strings};
use super::{WriteError, order, write_each};
use crate::format::binary::{RAW_MAGIC, VERSION};
use crate::samples::deeper;
use crate::{Location, Names, Profile, Samples, Summary, Target};

#[inline]
pub(super) fn put_length(out: &mut Vec<u8>, length: usize) {
    put_uleb(out, length as u64);
}

#[inline]
pub(super) fn put_location(out: &mut Vec<u8>, location: Location) {
    put_uleb(out, location.offset.into());
    put_uleb(out, location.discriminator.into());
}

pub(super) fn put_summary(out: &mut Vec<u8>, summary: &Summary) {
    let Summary { total, max_count, max_head, counts, functions, ref cutoffs } = *summary;
    [total, max_count, max_head, counts, functions].into_iter().for_each(|n| put_uleb(out, n));
    put_length(out, cutoffs.len());
    for cutoff in cutoffs {
        for number in [cutoff.share.into(), cutoff.min_count, cutoff.counts] {
            put_uleb(out, number);
        }
    }
}

pub(super) struct Records<'a> {
    pub names: &'a Names,
    pub table: &'a NameTable,
    pub vtables: bool,
}

impl Records<'_> {
    /// Appends a top-level record.
    pub fn put(&self, out: &mut Vec<u8>, key: u32, samples: &Samples) {
        put_uleb(out, samples.head);
        put_uleb(out, key.into());
        self.put_body(out, samples);
    }

    fn put_targets(&self, out: &mut Vec<u8>, targets: &[Target]) {
        put_length(out, targets.len());
        for target in targets {
            self.table.put(out, target.name);
            put_uleb(out, target.count);
        }
    }

    fn put_body(&self, out: &mut Vec<u8>, samples: &Samples) {
        put_uleb(out, samples.total);
        put_length(out, samples.lines().len());
        for (line, targets) in order::lines(samples, self.names) {
            put_location(out, line.location);
            put_uleb(out, line.count);
            self.put_targets(out, &targets);
        }
        put_length(out, samples.inlinees().len());
        for inlinee in order::inlinees(samples, self.names) {
            put_location(out, inlinee.location);
            self.table.put(out, inlinee.name);
            deeper(|| self.put_body(out, &inlinee.samples));
        }
        if self.vtables {
            let sites = samples.vtables().chunk_by(|a, b| a.location == b.location);
            put_length(out, sites.clone().count());
            for site in sites {
                put_location(out, site[0].location);
                self.put_targets(out, &order::vtables(site, self.names));
            }
        }
    }
}

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> Result<(), WriteError> {
    profile.require_lines("raw binary")?;
    let (names, table) = (&profile.names, &NameTable::new(profile, false));
    let mut header = RAW_MAGIC.to_vec();
    put_uleb(&mut header, VERSION);
    put_summary(&mut header, &profile.summary());
    put_length(&mut header, table.sorted.len());
    put_strings(&mut header, &table.sorted, names)?;
    out.write_all(&header)?;
    let records = Records { names, table, vtables: false };
    Ok(write_each(&profile.hottest_first(), out, |out, &(context, samples)| {
        records.put(out, table.index(context.name), samples);
    })?)
}
