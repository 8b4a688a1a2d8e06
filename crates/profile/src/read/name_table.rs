//! The name table of LLVM's binary formats. Finding one function means passing over all of it, so
//! the names stay where they are.

use memchr::memchr_iter;
use runahead_files::{Cursor, Damage};

use super::intake::Spelling;

pub(super) enum NameTable<'a> {
    /// NUL-terminated names, and where each starts and the last ends.
    Strings(&'a [u8], Vec<u32>),
    FixedHashes(&'a [[u8; 8]]),
    Hashes(Vec<u64>),
}

impl<'a> NameTable<'a> {
    pub fn strings(cursor: &mut Cursor<'a>) -> Result<Self, Damage> {
        let count = cursor.count()?;
        let mut starts = Vec::with_capacity(count + 1);
        starts.push(0);
        for nul in memchr_iter(0, cursor.rest()).take(count) {
            starts.push((nul + 1).try_into().map_err(|_| cursor.damage("the names exceed 4 GiB"))?);
        }
        let &end = starts.get(count).ok_or_else(|| cursor.truncated())?;
        Ok(Self::Strings(cursor.bytes(end as usize)?, starts))
    }

    pub fn fixed_hashes(cursor: &mut Cursor<'a>) -> Result<Self, Damage> {
        let count = cursor.count()?;
        Ok(Self::FixedHashes(cursor.bytes(count * 8)?.as_chunks().0))
    }

    pub fn hashes(cursor: &mut Cursor) -> Result<Self, Damage> {
        (0..cursor.count()?).map(|_| cursor.uleb()).collect::<Result<_, _>>().map(Self::Hashes)
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Strings(_, starts) => starts.len() - 1,
            Self::FixedHashes(hashes) => hashes.len(),
            Self::Hashes(hashes) => hashes.len(),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Spelling<'a> {
        match self {
            Self::Strings(bytes, starts) => {
                Spelling::Text(&bytes[starts[index] as usize..starts[index + 1] as usize - 1])
            }
            Self::FixedHashes(hashes) => Spelling::Hash(u64::from_le_bytes(hashes[index])),
            Self::Hashes(hashes) => Spelling::Hash(hashes[index]),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Spelling<'a>> {
        (0..self.len()).map(|index| self.get(index))
    }
}
