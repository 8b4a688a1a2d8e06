//! Bounds-checked reading of little-endian and LEB128 data.

use std::borrow::Cow;

/// What is wrong with a binary file, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("at byte {offset}: {cause}")]
pub struct Damage {
    /// Bytes from the start of the cursor's data.
    pub offset: usize,
    /// What was found there.
    pub cause: Cow<'static, str>,
}

const TRUNCATED: &str = "the data is truncated";

impl Damage {
    /// Whether the data ended too soon.
    pub fn is_truncation(&self) -> bool {
        self.cause == TRUNCATED
    }
}

/// A reading position in a byte slice.
#[derive(Debug, Clone)]
pub struct Cursor<'a> {
    data: &'a [u8],
    offset: usize,
}

impl<'a> Cursor<'a> {
    /// Starts at the first byte of `data`.
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, offset: 0 }
    }

    /// How many bytes have been read.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The bytes not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.data[self.offset..]
    }

    /// An error at the current position.
    #[cold]
    pub fn damage(&self, cause: impl Into<Cow<'static, str>>) -> Damage {
        Damage { offset: self.offset, cause: cause.into() }
    }

    /// The error for data that ends too soon.
    #[cold]
    pub fn truncated(&self) -> Damage {
        self.damage(TRUNCATED)
    }

    /// The next `length` bytes.
    #[inline]
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8], Damage> {
        let bytes = self.rest().get(..length).ok_or_else(|| self.truncated())?;
        self.offset += length;
        Ok(bytes)
    }

    /// The next `N` bytes, for `from_le_bytes`.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        let bytes = *self.rest().first_chunk().ok_or_else(|| self.truncated())?;
        self.offset += N;
        Ok(bytes)
    }

    /// One byte.
    #[inline]
    pub fn u8(&mut self) -> Result<u8, Damage> {
        self.array().map(u8::from_le_bytes)
    }

    /// A little-endian number of four bytes.
    #[inline]
    pub fn u32(&mut self) -> Result<u32, Damage> {
        self.array().map(u32::from_le_bytes)
    }

    /// A little-endian number of eight bytes.
    #[inline]
    pub fn u64(&mut self) -> Result<u64, Damage> {
        self.array().map(u64::from_le_bytes)
    }

    /// An unsigned LEB128 number that must fit in 32 bits.
    #[inline]
    pub fn uleb32(&mut self) -> Result<u32, Damage> {
        self.uleb()?.try_into().map_err(|_| self.damage("a number does not fit in 32 bits"))
    }

    /// An unsigned LEB128 number.
    #[inline]
    pub fn uleb(&mut self) -> Result<u64, Damage> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.u8()?;
            if shift == 63 && byte > 1 {
                break;
            }
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(self.damage("a number does not fit in 64 bits"))
    }

    /// A signed LEB128 number.
    #[inline]
    pub fn sleb(&mut self) -> Result<i64, Damage> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.u8()?;
            if shift == 63 && byte != 0 && byte != 0x7f {
                break;
            }
            value |= i64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                let unused = 64 - (shift + 7).min(64);
                return Ok(value << unused >> unused);
            }
        }
        Err(self.damage("a number does not fit in 64 bits"))
    }

    /// The LEB128 length of a list. Every item takes at least a byte, so a length beyond the
    /// remaining data is refused before anything is allocated for it.
    #[inline]
    pub fn count(&mut self) -> Result<usize, Damage> {
        match usize::try_from(self.uleb()?) {
            Ok(count) if count <= self.rest().len() => Ok(count),
            _ => Err(self.truncated()),
        }
    }

    /// The bytes up to the next NUL, which is skipped.
    #[inline]
    pub fn c_string(&mut self) -> Result<&'a [u8], Damage> {
        let rest = self.rest();
        let length = memchr::memchr(0, rest).ok_or_else(|| self.truncated())?;
        self.offset += length + 1;
        Ok(&rest[..length])
    }

    /// Bytes preceded by their LEB128 length.
    pub fn counted_bytes(&mut self) -> Result<&'a [u8], Damage> {
        let length = self.count()?;
        self.bytes(length)
    }
}

/// Appends `value` as unsigned LEB128.
#[inline]
pub fn put_uleb(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// The bytes in the shortest signed LEB128 form of `value`.
#[inline]
pub fn sleb_length(value: i64) -> usize {
    (65 - (value ^ (value >> 63)).leading_zeros()).div_ceil(7) as usize
}

/// Appends `value` as signed LEB128, `padding` bytes longer than needed but at most ten long.
pub fn put_sleb(out: &mut Vec<u8>, mut value: i64, padding: usize) {
    for _ in 1..(sleb_length(value) + padding).min(10) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn sleb_round_trips_with_any_padding(value: i64, shift in 0..64u32, padding in 0..10usize) {
            let mut bytes = Vec::new();
            put_sleb(&mut bytes, value >> shift, padding);
            prop_assert_eq!(Cursor::new(&bytes).sleb(), Ok(value >> shift));
        }

        #[test]
        fn uleb_round_trips_and_refuses_a_prefix(value: u64, shift in 0..64u32) {
            let mut bytes = Vec::new();
            put_uleb(&mut bytes, value >> shift);
            prop_assert_eq!(Cursor::new(&bytes).uleb(), Ok(value >> shift));
            prop_assert!(Cursor::new(&bytes[..bytes.len() - 1]).uleb().is_err());
        }
    }

    #[test]
    fn uleb_refuses_a_65th_bit() {
        let mut bytes = [0xff; 10];
        bytes[9] = 2;
        assert!(Cursor::new(&bytes).uleb().unwrap_err().cause.contains("64 bits"));
    }
}
