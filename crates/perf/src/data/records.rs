//! From records to events.

use runahead_files::{Cursor, Damage};
use runahead_recording::kernel;

use super::attributes::Events;
use super::order::Queue;
use crate::event::{Event, Map, without_padding};
use crate::machine::Machine;
use crate::{Error, Warning};

pub(super) mod kind {
    pub const MAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMMAND: u32 = 3;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MAP2: u32 = 10;
    pub const ATTRIBUTES: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const TRACE: u32 = 71;
    pub const COMPRESSED: u32 = 81;
    pub const ALIGNED_COMPRESSED: u32 = 83;
}

/// Bits of a header's flags, whose meaning depends on the kind of record.
mod flag {
    pub const MODE: u16 = 7;
    pub const KERNEL_MODE: u16 = 1;
    pub const FIRST_GUEST_MODE: u16 = 4;
    pub const MAPS_DATA: u16 = 1 << 13;
    pub const IS_EXEC: u16 = 1 << 13;
    pub const MAP_HAS_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_HAS_SIZE: u16 = 1 << 15;
}

const BUILD_ID_BYTES: usize = 20;

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub kind: u32,
    pub flags: u16,
    pub body_size: usize,
}

impl Header {
    pub const BYTES: usize = 8;

    #[inline]
    pub fn parse(bytes: [u8; Self::BYTES]) -> Result<Self, Damage> {
        let word = u64::from_le_bytes(bytes);
        match ((word >> 48) as usize).checked_sub(Self::BYTES) {
            Some(body_size) => {
                Ok(Self { kind: word as u32, flags: (word >> 32) as u16, body_size })
            }
            None => Err(Cursor::new(&bytes).damage("a record is shorter than its header")),
        }
    }

    fn has(self, flag: u16) -> bool {
        self.flags & flag != 0
    }
}

pub(super) struct Records<'m, 'a> {
    machine: &'m mut Machine<'a>,
    events: Events,
    queue: Queue,
    lost: u64,
    filtered: u64,
    has_trace: bool,
}

impl<'m, 'a> Records<'m, 'a> {
    pub fn new(machine: &'m mut Machine<'a>) -> Self {
        let (events, queue) = Default::default();
        Self { machine, events, queue, lost: 0, filtered: 0, has_trace: false }
    }

    pub fn add_event(&mut self, attributes: &[u8], ids: &[u8]) {
        self.events.add(attributes, ids);
    }

    /// Returns the size of any payload that follows the record without being counted in it.
    pub fn add(&mut self, header: Header, body: &[u8]) -> Result<u64, Damage> {
        let cursor = &mut Cursor::new(body);
        self.parse(header, cursor).map_err(|damage| match damage.is_truncation() {
            true => cursor.damage("a record is shorter than its fields"),
            false => damage,
        })
    }

    fn parse(&mut self, header: Header, cursor: &mut Cursor) -> Result<u64, Damage> {
        let body = cursor.rest();
        match header.kind {
            kind::TRACING_DATA => return Ok(cursor.u32()?.into()),
            kind::TRACE => {
                self.has_trace = true;
                return cursor.u64();
            }
            kind::FINISHED_ROUND => self.queue.end_round(self.machine),
            kind::ATTRIBUTES => {
                let (_, size) = (cursor.u32()?, cursor.u32()?);
                let parts = body.split_at_checked(size as usize);
                let (attributes, ids) = parts.ok_or_else(|| cursor.truncated())?;
                self.add_event(attributes, ids);
            }
            kind::LOST => self.lost = self.lost.saturating_add(cursor.u64().and(cursor.u64())?),
            // A virtual machine's addresses are not its host's.
            _ if header.flags & flag::MODE >= flag::FIRST_GUEST_MODE => {}
            kind::BUILD_ID => self.build_id(header, cursor)?,
            kind::SAMPLE => {
                let event = self.events.of(body, true);
                let event = event.ok_or_else(|| cursor.damage("a sample precedes its event"))?;
                self.filtered += u64::from(event.omits_branches());
                let (sample, time) = event.sample(body)?;
                self.queue.add(time, Event::Sample(sample), self.machine);
            }
            _ => {
                if let Some(change) = change(header, cursor)? {
                    let time =
                        self.events.of(body, false).and_then(|event| event.time_of_other(body));
                    self.queue.add(time, change, self.machine);
                }
            }
        }
        Ok(0)
    }

    fn build_id(&mut self, header: Header, cursor: &mut Cursor) -> Result<(), Damage> {
        let (_pid, id, size) = (cursor.u32()?, cursor.bytes(BUILD_ID_BYTES)?, cursor.bytes(4)?[0]);
        let id = match header.has(flag::BUILD_ID_HAS_SIZE) {
            true => &id[..BUILD_ID_BYTES.min(size.into())],
            false => without_padding(id),
        };
        let path = cursor.c_string()?;
        // If perf found the kernel's image, it gives that path in place of the mapping's name.
        let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        let is_kernel =
            header.flags & flag::MODE == flag::KERNEL_MODE && file.starts_with(b"vmlinux");
        self.machine.set_build_id(if is_kernel { kernel::NAME.as_bytes() } else { path }, id);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Warning>, Error> {
        self.queue.release(u64::MAX, self.machine);
        if self.has_trace && !self.machine.has_samples() {
            return Err(Error::Undecoded);
        }
        let lost = (self.lost > 0).then_some(Warning::Lost(self.lost));
        let filtered = (self.filtered > 0).then_some(Warning::Filtered(self.filtered));
        Ok(lost.into_iter().chain(filtered).collect())
    }
}

/// What a record does to the mappings of a process.
fn change(header: Header, cursor: &mut Cursor) -> Result<Option<Event>, Damage> {
    Ok(match header.kind {
        kind::MAP | kind::MAP2 if !header.has(flag::MAPS_DATA) => {
            let (pid, _tid) = (cursor.u32()?, cursor.u32()?);
            let (start, length, offset) = (cursor.u64()?, cursor.u64()?, cursor.u64()?);
            let mut build_id = None;
            if header.kind == kind::MAP2 {
                let (size, id) = (cursor.bytes(4)?[0], cursor.bytes(BUILD_ID_BYTES)?);
                let id = &id[..BUILD_ID_BYTES.min(size.into())];
                build_id = header.has(flag::MAP_HAS_BUILD_ID).then(|| id.to_vec());
                let _protection_and_flags = cursor.u64()?;
            }
            let path = cursor.c_string()?.to_vec();
            Some(Event::Map(Map { pid, start, length, offset, path, build_id }))
        }
        kind::COMMAND if header.has(flag::IS_EXEC) => Some(Event::Exec { pid: cursor.u32()? }),
        kind::FORK => {
            let (child, parent) = (cursor.u32()?, cursor.u32()?);
            (child != parent).then_some(Event::Fork { parent, child })
        }
        _ => None,
    })
}
