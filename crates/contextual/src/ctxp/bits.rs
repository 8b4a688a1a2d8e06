//! The entries of a bitstream.

use super::encode::{ENTRY_BITS, entry};
use crate::{Place, ReadError};

pub enum Entry {
    End,
    /// The start of a block, with its id.
    Block(u64),
    /// A record, with its code. [`Bits::operands`] has the rest.
    Record(u64),
}

pub struct Bits<'a> {
    data: &'a [u8],
    /// In bits, as are `ends`.
    position: usize,
    /// Where each open block says that it ends.
    ends: Vec<usize>,
    /// Where the last entry starts.
    pub place: Place,
    pub operands: Vec<u64>,
}

impl<'a> Bits<'a> {
    pub fn new(data: &'a [u8], start: usize) -> Self {
        let place = Place::Byte(start);
        Self { data, position: start * 8, ends: Vec::new(), place, operands: Vec::new() }
    }

    /// An error at the last entry.
    #[cold]
    pub fn damage(&self, cause: impl std::fmt::Display) -> ReadError {
        self.place.error(format!("{cause}; the file is damaged, so collect it again"))
    }

    pub fn next(&mut self) -> Result<Entry, ReadError> {
        self.place = Place::Byte(self.position / 8);
        match self.fixed(ENTRY_BITS)? {
            entry::END => {
                self.align()?;
                match self.ends.pop() == Some(self.position) {
                    true => Ok(Entry::End),
                    false => Err(self.damage("a block does not end where it says")),
                }
            }
            entry::BLOCK => {
                let (id, width) = (self.variable(8)?, self.variable(4)?);
                self.align()?;
                let end = self.fixed(32)? as usize * 32 + self.position;
                if width != u64::from(ENTRY_BITS) {
                    return Err(self.damage(format_args!("block {id} has {width}-bit entries")));
                }
                if end > self.data.len() * 8 {
                    return Err(self.cut_short());
                }
                self.ends.push(end);
                Ok(Entry::Block(id))
            }
            entry::RECORD => {
                let code = self.variable(6)?;
                self.operands.clear();
                for _ in 0..self.variable(6)? {
                    let operand = self.variable(6)?;
                    self.operands.push(operand);
                }
                Ok(Entry::Record(code))
            }
            _ => Err(self.damage("an abbreviation is defined, and this format has none")),
        }
    }

    /// Fails unless all has been read.
    pub fn finish(mut self) -> Result<(), ReadError> {
        self.place = Place::Byte(self.position / 8);
        match self.position == self.data.len() * 8 {
            true => Ok(()),
            false => Err(self.place.error("more follows the profile; join files with `merge`")),
        }
    }

    #[cold]
    fn cut_short(&self) -> ReadError {
        self.damage(format_args!("this is cut short at byte {}", self.data.len()))
    }

    fn align(&mut self) -> Result<(), ReadError> {
        self.fixed(self.position.wrapping_neg() as u32 % 32).map(drop)
    }

    #[inline]
    fn fixed(&mut self, count: u32) -> Result<u64, ReadError> {
        let rest = &self.data[self.position / 8..];
        let window = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None if self.position % 8 + count as usize > rest.len() * 8 => {
                return Err(self.cut_short());
            }
            None => rest.iter().rfold(0, |window, &byte| window << 8 | u64::from(byte)),
        };
        let value = window >> (self.position % 8) & ((1 << count) - 1);
        self.position += count as usize;
        Ok(value)
    }

    /// A number in groups of `width` bits, whose top bit says that another group follows.
    #[inline]
    fn variable(&mut self, width: u32) -> Result<u64, ReadError> {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        loop {
            let group = self.fixed(width)?;
            let part = group & !more;
            if shift >= 64 || part << shift >> shift != part {
                return Err(self.damage("a number has more than 64 bits"));
            }
            value |= part << shift;
            if group & more == 0 {
                return Ok(value);
            }
            shift += width - 1;
        }
    }
}
