//! The text of `perf script`, with any choice of fields.
//!
//! A sample is one line. With a call chain it is several: the leading fields, a line for each
//! frame, then the branches or a blank line. A bare number before a sample repeats it.

mod line;
mod side_band;

use std::io::{BufRead, BufReader, Read};

use crate::event::{RawSample, USUAL_NANOSECONDS};
use crate::machine::Machine;
use crate::{Error, Warning};
use line::{Fields, Line};

/// A longer line is cut in pieces. A thousand branches take 50 KB.
const MAX_LINE: u64 = 16 << 20;
/// This many addresses in a row, without perf's tab before them, are samples rather than frames.
const MAX_LOOSE_FRAMES: usize = 1 << 16;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The byte that ends a line, in the script that starts with `head`.
fn line_end(head: &[u8]) -> u8 {
    if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' }
}

pub(crate) fn is_script(head: &[u8]) -> bool {
    let head = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
    let mut branches = Vec::new();
    let is_telling = |text: &[u8]| match line::parse(text, &mut branches) {
        Line::Change(_) => true,
        // A profile's checksum can pass for an address, but never follows a process id.
        Line::Fields(Fields { pid, ip, event, .. }) => {
            !branches.is_empty() || pid.is_some() && (ip.is_some() || event != 0)
        }
        Line::Address { is_padded, .. } => is_padded,
        _ => false,
    };
    let end = line_end(head);
    !head.contains(&0) && head.split(|&byte| byte == end).any(is_telling)
}

pub(crate) fn read(source: impl Read, machine: &mut Machine) -> Result<Vec<Warning>, Error> {
    let mut source = BufReader::with_capacity(1 << 18, source);
    let end = line_end(source.fill_buf()?);
    let mut samples =
        Samples { machine, sample: RawSample::default(), repeat: None, is_chain: false };
    samples.reset();
    let (mut text, mut branches) = (Vec::new(), Vec::new());
    let (mut number, mut skipped, mut first_skipped) = (0, 0, None);
    while (&mut source).take(MAX_LINE).read_until(end, &mut text)? > 0 {
        number += 1;
        let line = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text);
        match line::parse(line, &mut branches) {
            Line::Unknown => {
                skipped += 1;
                first_skipped.get_or_insert_with(|| {
                    (
                        number,
                        String::from_utf8_lossy(line[..line.len().min(60)].trim_ascii())
                            .into_owned(),
                    )
                });
            }
            line => samples.add(line, &mut branches),
        }
        text.clear();
    }
    samples.end();
    match first_skipped {
        Some((_, text)) if !machine.has_samples() && text.contains('\0') => Err(Error::NotPerf),
        Some((line, text)) if !machine.has_samples() => Err(Error::NotScript { line, text }),
        Some((first, _)) => Ok(vec![Warning::Lines { count: skipped, first }]),
        None => Ok(Vec::new()),
    }
}

/// Joins lines into samples.
struct Samples<'m, 'a> {
    machine: &'m mut Machine<'a>,
    sample: RawSample,
    repeat: Option<u64>,
    /// Whether the addresses so far are known to be frames of one sample.
    is_chain: bool,
}

impl Samples<'_, '_> {
    fn add(&mut self, line: Line, branches: &mut Vec<[u64; 2]>) {
        match line {
            Line::Ignored | Line::Unknown => {}
            Line::Blank => self.end(),
            Line::Repeat(count) => {
                self.end();
                self.repeat = Some(count);
            }
            Line::Change(event) => {
                self.end();
                self.machine.apply(&event);
            }
            Line::Address { address, file, is_frame, .. } => {
                self.is_chain |= is_frame;
                let file = file.filter(|_| is_frame);
                self.sample.files.extend(file.map(|path| (self.sample.stack.len(), path.to_vec())));
                self.sample.stack.push(address);
                if self.sample.stack.len() >= MAX_LOOSE_FRAMES {
                    self.end();
                }
            }
            Line::Fields(fields) => {
                if fields != Fields::default() {
                    self.end();
                    let Fields { pid, ip, event, nanoseconds } = fields;
                    (self.sample.pid, self.sample.ip, self.sample.event) = (pid, ip, event);
                    self.sample.nanoseconds = nanoseconds.unwrap_or(USUAL_NANOSECONDS);
                }
                self.is_chain = true;
                if fields.ip.is_some() || !branches.is_empty() {
                    std::mem::swap(&mut self.sample.branches, branches);
                    self.end();
                }
            }
        }
    }

    fn end(&mut self) {
        if !self.is_chain {
            for address in std::mem::take(&mut self.sample.stack) {
                self.sample.ip = Some(address);
                self.emit();
            }
        } else if self.sample.ip.is_some()
            || self.sample.stack.len() + self.sample.branches.len() > 0
        {
            self.emit();
        }
        self.reset();
    }

    fn emit(&mut self) {
        self.sample.count = self.repeat.take().unwrap_or(1);
        self.machine.sample(&self.sample);
    }

    fn reset(&mut self) {
        let sample = &mut self.sample;
        (sample.pid, sample.ip, sample.event, sample.nanoseconds) =
            (None, None, 0, USUAL_NANOSECONDS);
        sample.stack.clear();
        sample.files.clear();
        sample.branches.clear();
        self.is_chain = false;
    }
}
