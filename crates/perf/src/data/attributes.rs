//! The events that were recorded. Each decides which fields its records have.

use runahead_files::{Cursor, Damage};
use rustc_hash::FxHashMap;

use crate::event::{RawSample, USUAL_NANOSECONDS};

/// Bits of `sample_type`, in the order of their fields. Later fields are of no use here.
mod field {
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const IP: u64 = 1;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDRESS: u64 = 1 << 3;
    pub const ID: u64 = 1 << 6;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const READ: u64 = 1 << 4;
    pub const CALL_CHAIN: u64 = 1 << 5;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
}

/// Bits of `read_format`.
mod read {
    pub const TIMES: u64 = 1 | 1 << 1;
    pub const WITH_EACH_VALUE: u64 = 1 << 2 | 1 << 4;
    pub const GROUP: u64 = 1 << 3;
}

/// Bits of `branch_sample_type`.
mod branch {
    pub const ANY: u64 = 1 << 3;
    /// Calls, returns, indirect calls, conditional jumps, indirect jumps, direct calls.
    pub const SOME_KINDS: u64 = 7 << 4 | 1 << 10 | 3 << 12;
    pub const CALL_STACK: u64 = 1 << 11;
    pub const HARDWARE_INDEX: u64 = 1 << 17;
}

const IS_FREQUENCY: u64 = 1 << 10;
const ALL_RECORDS_HAVE_IDS: u64 = 1 << 18;

/// In a call chain, numbers from here up say whose frames follow.
const FIRST_MARKER: u64 = 4095u64.wrapping_neg();

/// What is needed of a `perf_event_attr`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Attributes {
    event: u64,
    is_clock: bool,
    period_or_frequency: u64,
    fields: u64,
    read_format: u64,
    flags: u64,
    branch_kinds: u64,
}

impl Attributes {
    /// The structure has grown over the years; what an older one lacks is 0.
    fn parse(bytes: &[u8]) -> Self {
        let word =
            |index| bytes.as_chunks().0.get(index).map_or(0, |&word| u64::from_le_bytes(word));
        // The upper half of the configuration tells the kinds of core of a hybrid CPU apart.
        let (kind, configuration) = (word(0) as u32, word(1) as u32);
        Self {
            event: u64::from(kind) << 32 | u64::from(configuration),
            is_clock: kind == 1 && configuration <= 1,
            period_or_frequency: word(2),
            fields: word(3),
            read_format: word(4),
            flags: word(5),
            branch_kinds: word(9),
        }
    }

    fn has(&self, field: u64) -> bool {
        self.fields & field != 0
    }

    /// The size of those of `fields` that are present, all being of one word.
    fn bytes_of(&self, fields: u64) -> usize {
        8 * (self.fields & fields).count_ones() as usize
    }

    /// Whether code may have branched between two neighbours in a branch stack.
    pub fn omits_branches(&self) -> bool {
        self.has(field::BRANCH_STACK)
            && self.branch_kinds & (branch::ANY | branch::CALL_STACK) == 0
            && self.branch_kinds & branch::SOME_KINDS != 0
    }

    /// The sample in `body`, and its time.
    pub fn sample(&self, body: &[u8]) -> Result<(RawSample, Option<u64>), Damage> {
        let body = &mut Cursor::new(body);
        let optional = |body: &mut Cursor, field| self.has(field).then(|| body.u64()).transpose();
        body.bytes(self.bytes_of(field::IDENTIFIER))?;
        let ip = optional(body, field::IP)?;
        let pid = optional(body, field::TID)?.map(|pid_and_tid| pid_and_tid as u32);
        let time = optional(body, field::TIME)?;
        body.bytes(self.bytes_of(field::ADDRESS | field::ID | field::STREAM_ID | field::CPU))?;
        let nanoseconds = self.nanoseconds(optional(body, field::PERIOD)?);
        let mut sample =
            RawSample { pid, ip, nanoseconds, count: 1, event: self.event, ..RawSample::default() };
        if self.has(field::READ) {
            let words = |bits: u64| (self.read_format & bits).count_ones() as usize;
            let values = if self.read_format & read::GROUP != 0 { body.u64()? } else { 1 };
            body.bytes(8 * words(read::TIMES))?;
            entries(body, values, 8 * (1 + words(read::WITH_EACH_VALUE)))?;
        }
        if self.has(field::CALL_CHAIN) {
            let length = body.u64()?;
            let chain = entries(body, length, 8)?.as_chunks().0.iter();
            sample.stack.reserve(chain.len());
            sample
                .stack
                .extend(chain.map(|&ip| u64::from_le_bytes(ip)).filter(|&ip| ip < FIRST_MARKER));
        }
        if self.has(field::RAW) {
            let size = body.u32()?;
            body.bytes(size as usize)?;
        }
        if self.has(field::BRANCH_STACK) && !self.omits_branches() {
            self.branch_stack(body, &mut sample)?;
        }
        Ok((sample, time))
    }

    fn branch_stack(&self, body: &mut Cursor, sample: &mut RawSample) -> Result<(), Damage> {
        let length = body.u64()?;
        if self.branch_kinds & branch::HARDWARE_INDEX != 0 {
            body.u64()?;
        }
        let entries = entries(body, length, 24)?.as_chunks().0.as_chunks().0.iter();
        let branches = entries.map(|&[from, to, _flags]| [from, to].map(u64::from_le_bytes));
        if self.branch_kinds & branch::CALL_STACK == 0 {
            sample.branches = branches.collect();
        } else if length > 0 {
            // These are the calls that have not returned. A frame is looked up one byte early.
            sample.stack.retain(|&address| address >= 1 << 63);
            sample.stack.extend(sample.ip.filter(|_| sample.stack.is_empty()));
            sample.stack.extend(branches.map(|[call, _]| call.wrapping_add(1)));
        }
        Ok(())
    }

    fn nanoseconds(&self, period: Option<u64>) -> u64 {
        let nanoseconds = match (self.is_clock, self.flags & IS_FREQUENCY != 0) {
            (true, true) if period.is_some() => period,
            (true, false) => period.or(Some(self.period_or_frequency)),
            (_, true) => 1_000_000_000u64.checked_div(self.period_or_frequency),
            (false, false) => None,
        };
        nanoseconds.unwrap_or(USUAL_NANOSECONDS).max(1)
    }

    /// The time among the fields that end a record other than a sample.
    pub fn time_of_other(&self, body: &[u8]) -> Option<u64> {
        let later = self.bytes_of(field::ID | field::STREAM_ID | field::CPU | field::IDENTIFIER);
        self.word_from_end(body, later).filter(|_| self.has(field::TIME))
    }

    fn word_from_end(&self, body: &[u8], later_bytes: usize) -> Option<u64> {
        let word = body[..body.len().checked_sub(later_bytes)?].last_chunk()?;
        (self.flags & ALL_RECORDS_HAVE_IDS != 0).then(|| u64::from_le_bytes(*word))
    }
}

fn entries<'a>(body: &mut Cursor<'a>, count: u64, size: usize) -> Result<&'a [u8], Damage> {
    body.bytes((count as usize).saturating_mul(size))
}

#[derive(Default)]
pub(super) struct Events {
    all: Vec<Attributes>,
    by_id: FxHashMap<u64, usize>,
}

impl Events {
    pub fn add(&mut self, attributes: &[u8], ids: &[u8]) {
        let ids = ids.as_chunks().0.iter();
        self.by_id.extend(ids.map(|&id| (u64::from_le_bytes(id), self.all.len())));
        self.all.push(Attributes::parse(attributes));
    }

    /// The event that a record belongs to. All events keep the id in the same place.
    pub fn of(&self, body: &[u8], is_sample: bool) -> Option<&Attributes> {
        let first = self.all.first()?;
        let word_at = |offset| Some(u64::from_le_bytes(*body.get(offset..)?.first_chunk()?));
        let id = match (is_sample, first.has(field::IDENTIFIER)) {
            _ if self.all.len() == 1 || !first.has(field::IDENTIFIER | field::ID) => None,
            (true, true) => word_at(0),
            (true, false) => {
                word_at(first.bytes_of(field::IP | field::TID | field::TIME | field::ADDRESS))
            }
            (false, true) => first.word_from_end(body, 0),
            (false, false) => {
                first.word_from_end(body, first.bytes_of(field::STREAM_ID | field::CPU))
            }
        };
        Some(id.and_then(|id| self.by_id.get(&id)).map_or(first, |&index| &self.all[index]))
    }
}
