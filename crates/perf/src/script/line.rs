//! What one line of a script is.
//!
//! Fields come in a fixed order, but any may be absent:
//!
//! ```text
//! command pid/tid [cpu] time: period event: ip symbol (file) 0xFROM/0xTO/flags…
//! ```

use std::hash::BuildHasher;

use memchr::{memchr, memchr_iter, memmem};
use rustc_hash::FxBuildHasher;

use super::side_band;
use crate::event::Event;

/// perf pads an address to this width, which tells it from other numbers and from names.
const ADDRESS_WIDTH: usize = 16;

pub(super) enum Line<'a> {
    Blank,
    /// A comment, or a record that changes no mapping.
    Ignored,
    Unknown,
    Repeat(u64),
    Change(Event),
    /// An address, with at most its symbol and file after it.
    Address {
        address: u64,
        file: Option<&'a [u8]>,
        is_frame: bool,
        is_padded: bool,
    },
    /// Any of a sample's leading fields and its branches.
    Fields(Fields),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Fields {
    pub pid: Option<u32>,
    pub ip: Option<u64>,
    /// A hash of its name, or 0.
    pub event: u64,
    pub nanoseconds: Option<u64>,
}

const DIGITS: [u8; 256] = {
    let (mut table, mut byte) = ([u8::MAX; 256], 0);
    while byte < 128u8 {
        if let Some(digit) = (byte as char).to_digit(16) {
            table[byte as usize] = digit as u8;
        }
        byte += 1;
    }
    table
};

/// The hexadecimal number that `text` starts with, and the rest.
#[inline]
pub(super) fn leading_hex(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut value, mut length) = (0u64, 0);
    for &byte in text {
        let digit = DIGITS[byte as usize];
        if digit > 15 {
            break;
        }
        (value, length) = (value << 4 | u64::from(digit), length + 1);
    }
    (1..=16).contains(&length).then(|| (value, &text[length..]))
}

fn hex(word: &[u8]) -> Option<u64> {
    leading_hex(word).filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
}

pub(super) fn decimal<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// Any branches replace the contents of `branches`.
pub(super) fn parse<'a>(line: &'a [u8], branches: &mut Vec<[u64; 2]>) -> Line<'a> {
    branches.clear();
    // perf puts a space after each field, which tells a process id from a repeat count.
    let ends_in_space =
        line.trim_ascii_end().len() < line.len() && line[line.trim_ascii_end().len()] == b' ';
    let line = line.trim_ascii_end();
    match line.trim_ascii_start() {
        [] => return Line::Blank,
        [b'#' | b';', ..] | [b'/', b'/', ..] => return Line::Ignored,
        _ => {}
    }
    let starts = memchr_iter(b'x', line).filter_map(|x| x.checked_sub(1));
    let mut starts = starts.filter(|&start| start == 0 || line[start - 1].is_ascii_whitespace());
    let head =
        &line[..starts.find(|&start| branch(&line[start..]).is_some()).unwrap_or(line.len())];
    let mut rest = &line[head.len()..];
    while let Some((found, after)) = branch(rest) {
        branches.push(found);
        let flags = after.iter().position(u8::is_ascii_whitespace).unwrap_or(after.len());
        rest = after[flags..].trim_ascii_start();
    }
    if !branches.is_empty() {
        let ip = hex(head.trim_ascii());
        return Line::Fields(if ip.is_some() {
            Fields { ip, ..Fields::default() }
        } else {
            fields(head)
        });
    }
    if let Some(pid) =
        process(line.trim_ascii()).filter(|_| ends_in_space && line.len() < ADDRESS_WIDTH)
    {
        return Line::Fields(Fields { pid: Some(pid), ..Fields::default() });
    } else if let Some(count) = decimal(line) {
        return Line::Repeat(count);
    } else if let Some(address) = address(line) {
        return address;
    } else if let Some(start) = memmem::find(line, side_band::PREFIX) {
        return side_band::parse(&line[start + side_band::PREFIX.len()..]);
    }
    let fields = fields(line);
    // Before a call chain, a line may hold no more than the process.
    let is_process = process(line.trim_ascii()).is_some();
    match fields.ip.is_some() || fields.pid.is_some() && (is_process || line.ends_with(b":")) {
        true => Line::Fields(fields),
        // The source line of the address above, or the fields of a trace point.
        false if line.starts_with(b"  ") && line.contains(&b':') => Line::Ignored,
        false => Line::Unknown,
    }
}

#[inline]
fn branch(text: &[u8]) -> Option<([u64; 2], &[u8])> {
    #[inline]
    fn end(text: &[u8]) -> Option<(u64, &[u8])> {
        let (address, rest) = leading_hex(text.strip_prefix(b"0x")?)?;
        let file = if rest.first() == Some(&b'(') { memchr(b')', rest)? + 1 } else { 0 };
        Some((address, &rest[file..]))
    }
    let (from, rest) = end(text)?;
    let (to, rest) = end(rest.strip_prefix(b"/")?)?;
    Some(([from, to], rest))
}

/// A frame, which perf puts after a tab, or a line with nothing but an address.
fn address(line: &[u8]) -> Option<Line<'_>> {
    let text = line.trim_ascii_start();
    let (address, rest) = leading_hex(text)?;
    let is_frame = line[..line.len() - text.len()].contains(&b'\t');
    let is_padded = text.len() >= 4 && (line.len() - rest.len()).wrapping_sub(ADDRESS_WIDTH) <= 1;
    let fits = match is_frame {
        true => rest.first().is_none_or(u8::is_ascii_whitespace),
        false => rest.is_empty() && (is_padded || decimal::<u32>(text).is_none() || text.len() > 5),
    };
    let named =
        rest.strip_suffix(b")").map(|rest| rest.strip_suffix(b" (deleted)").unwrap_or(rest));
    let file = named.and_then(|rest| Some(&rest[memmem::rfind(rest, b" (/")? + 2..]));
    fits.then_some(Line::Address { address, file, is_frame, is_padded })
}

/// `pid`, or the first half of `pid/tid`.
fn process(word: &[u8]) -> Option<u32> {
    let mut halves = word.splitn(2, |&byte| byte == b'/').map(decimal::<i32>);
    let pid = halves.next()??;
    halves.all(|tid| tid.is_some()).then_some(pid as u32)
}

fn fields(head: &[u8]) -> Fields {
    let mut fields = Fields::default();
    let (mut number, mut period, mut is_past_process) = (None, None, false);
    let mut width = 0;
    let words = head.split(u8::is_ascii_whitespace);
    for (index, word) in words.enumerate() {
        width += word.len() + usize::from(index > 0);
        if word.is_empty() {
            continue;
        }
        // A command is padded likewise, but no space comes before its padding.
        let ip = hex(word).filter(|_| width > ADDRESS_WIDTH);
        width = 0;
        if ip.is_some() {
            fields.ip = ip;
            break;
        } else if let Some(label) = word.strip_suffix(b":") {
            if decimal::<f64>(label).is_none() {
                fields.event = event(label);
                fields.nanoseconds = period.filter(|_| memmem::find(label, b"-clock").is_some());
            }
            is_past_process = true;
        } else if is_past_process || word.starts_with(b"[") {
            (period, is_past_process) = (decimal(word), true);
        } else {
            number = process(word).or(number);
        }
    }
    Fields { pid: number, ..fields }
}

/// A hybrid CPU has `cpu_core/cycles/` and `cpu_atom/cycles/`, which are one kind of event.
fn event(name: &[u8]) -> u64 {
    FxBuildHasher.hash_one(name.split(|&byte| byte == b'/').nth(1).unwrap_or(name)) | 1
}
