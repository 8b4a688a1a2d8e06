//! LLVM's text format.

use std::io::Write;

use super::name_table::{refuse_names, used_names};
use super::{WriteError, order, write_each};
use crate::read::reads_back;
use crate::samples::deeper;
use crate::{Context, Location, Name, Names, Profile, Samples, Target};

#[inline]
pub fn put_number(out: &mut Vec<u8>, number: u64) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[inline]
pub fn put_location(out: &mut Vec<u8>, location: Location) {
    put_number(out, location.offset.into());
    if location.discriminator != 0 {
        out.push(b'.');
        put_number(out, location.discriminator.into());
    }
}

pub fn put_context(out: &mut Vec<u8>, context: &Context, names: &Names) {
    for frame in &context.callers {
        out.extend_from_slice(names.text(frame.name));
        out.push(b':');
        put_location(out, frame.location);
        out.extend_from_slice(b" @ ");
    }
    out.extend_from_slice(names.text(context.name));
}

#[inline]
pub fn put_indent(out: &mut Vec<u8>, width: usize) {
    out.resize(out.len() + width, b' ');
}

/// Starts a line with `location: `.
#[inline]
pub fn put_label(out: &mut Vec<u8>, indent: usize, location: Location) {
    put_indent(out, indent);
    put_location(out, location);
    out.extend_from_slice(b": ");
}

/// Appends `name:count`.
#[inline]
fn put_pair(out: &mut Vec<u8>, name: Name, count: u64, names: &Names) {
    out.extend_from_slice(names.text(name));
    out.push(b':');
    put_number(out, count);
}

pub fn put_targets(out: &mut Vec<u8>, targets: &[Target], names: &Names) {
    for target in targets {
        out.push(b' ');
        put_pair(out, target.name, target.count, names);
    }
}

/// Appends the line for one location's vtables, if it has any.
pub fn put_vtables(out: &mut Vec<u8>, indent: usize, word: &str, list: &[Target], names: &Names) {
    if let Some(first) = list.first() {
        put_label(out, indent, first.location);
        out.extend_from_slice(word.as_bytes());
        put_targets(out, &order::vtables(list, names), names);
        out.extend_from_slice(b" \n");
    }
}

fn put_metadata(out: &mut Vec<u8>, depth: usize, key: &str, value: u64) {
    put_indent(out, depth);
    out.extend_from_slice(key.as_bytes());
    put_number(out, value);
    out.push(b'\n');
}

fn put_body(out: &mut Vec<u8>, samples: &Samples, depth: usize, profile: &Profile) {
    let names = &profile.names;
    // LLVM writes the vtables of a location with a line and inlinees twice, which doubles them.
    let vtables_after = |out: &mut Vec<u8>, location| {
        put_vtables(out, depth, "vtables", samples.vtables_at(location), names);
    };
    for (line, targets) in order::lines(samples, names) {
        put_label(out, depth, line.location);
        put_number(out, line.count);
        put_targets(out, &targets, names);
        out.push(b'\n');
        vtables_after(out, line.location);
    }
    let inlinees = order::inlinees(samples, names);
    for site in inlinees.chunk_by(|a, b| a.location == b.location) {
        for inlinee in site {
            put_label(out, depth, inlinee.location);
            put_pair(out, inlinee.name, inlinee.samples.total, names);
            out.push(b'\n');
            deeper(|| put_body(out, &inlinee.samples, depth + 1, profile));
        }
        if samples.count(site[0].location).is_none() {
            vtables_after(out, site[0].location);
        }
    }
    for site in samples.vtables().chunk_by(|a, b| a.location == b.location) {
        let location = site[0].location;
        let inlined = inlinees.binary_search_by_key(&location, |inlinee| inlinee.location).is_ok();
        if !inlined && samples.count(location).is_none() {
            vtables_after(out, location);
        }
    }
    if profile.kind.probe_based {
        put_metadata(out, depth, "!CFGChecksum: ", samples.checksum);
    }
    if samples.attributes != 0 {
        put_metadata(out, depth, "!Attributes: ", samples.attributes.into());
    }
}

pub(super) fn write(
    profile: &Profile,
    mark_flat: bool,
    out: &mut dyn Write,
) -> Result<(), WriteError> {
    let names = &profile.names;
    let is_bad = |name| !reads_back(names.text(name));
    if names.iter().any(is_bad) {
        let why = "cannot be written as text; write extbinary";
        refuse_names(&used_names(profile, true), names, is_bad, why)?;
    }
    let brackets = profile.kind.context_sensitive;
    Ok(write_each(&profile.hottest_first(), out, |out, &(context, samples)| {
        out.extend(brackets.then_some(b'['));
        put_context(out, context, names);
        out.extend(brackets.then_some(b']'));
        for number in [samples.total, samples.head] {
            out.push(b':');
            put_number(out, number);
        }
        out.push(b'\n');
        put_body(out, samples, 1, profile);
        if mark_flat && samples.inlinees().is_empty() {
            out.extend_from_slice(b" !Flat\n");
        }
    })?)
}
