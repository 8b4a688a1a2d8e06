//! Reads a recording, refusing any damage.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use runahead_files::{Cursor, Damage};

use super::{BUILD_ID, CONTENT_HASH, MAGIC, UNKNOWN, VERSION};
use crate::context::ROOTS;
use crate::rows::Row;
use crate::{
    Branch, ContextId, FileOffset, Frame, Identity, Location, Module, ModuleId, Range, Recording,
    Rows, Statistics,
};

/// Ids have 32 bits.
const MAX_ROWS: usize = 1 << 31;

/// Why bytes are not a recording.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The magic is missing.
    #[error("this is not a recording; make one with `runahead record`")]
    NotARecording,
    /// A later release wrote it.
    #[error(
        "the recording has format version {0} and this runahead reads version {VERSION}; upgrade runahead"
    )]
    Version(u32),
    /// It was cut short or altered.
    #[error("the recording is damaged {0}; copy it again, or record again")]
    Damaged(Damage),
}

impl Recording {
    /// Parses the contents of a recording's file.
    pub fn from_bytes(data: &[u8]) -> Result<Self, ReadError> {
        Rows::from_bytes(data).map(Self::from)
    }
}

impl Rows {
    /// Parses the contents of a recording's file.
    pub fn from_bytes(data: &[u8]) -> Result<Self, ReadError> {
        if !data.starts_with(MAGIC) {
            return Err(ReadError::NotARecording);
        }
        let mut reader = Reader { cursor: Cursor::new(data), modules: 0, contexts: ROOTS };
        match reader.version().map_err(ReadError::Damaged)? {
            VERSION => reader.rows(data).map_err(ReadError::Damaged),
            other => Err(ReadError::Version(other)),
        }
    }
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    /// How many of each have been read.
    modules: u32,
    contexts: u32,
}

impl Reader<'_> {
    fn version(&mut self) -> Result<u32, Damage> {
        self.cursor.bytes(MAGIC.len())?;
        self.cursor.u32()
    }

    fn rows(&mut self, data: &[u8]) -> Result<Rows, Damage> {
        let rows = Rows {
            modules: self.list(|reader| {
                reader.modules += 1;
                reader.module()
            })?,
            contexts: self.list(Self::new_context)?,
            ranges: self.counts(Self::range)?,
            branches: self
                .counts(|reader| Ok(Branch { from: reader.location()?, to: reader.location()? }))?,
            time: self.counts(Self::location)?,
            statistics: self.statistics()?,
        };
        let checksum = crc32fast::hash(&data[..self.cursor.offset()]);
        if self.cursor.u32()? != checksum {
            return Err(self.cursor.damage("the checksum does not match"));
        }
        if !self.cursor.rest().is_empty() {
            return Err(self.cursor.damage("other data follows its end"));
        }
        Ok(rows)
    }

    fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Damage>,
    ) -> Result<Vec<T>, Damage> {
        let length = self.cursor.count()?;
        if length > MAX_ROWS {
            return Err(self.cursor.damage(format!("a list has more than {MAX_ROWS} rows")));
        }
        // A row mostly takes over four bytes, so a false length reserves no more than a true one.
        let mut list = Vec::with_capacity(length.min(self.cursor.rest().len() / 4));
        for _ in 0..length {
            list.push(item(self)?);
        }
        Ok(list)
    }

    fn module(&mut self) -> Result<Module, Damage> {
        let (kind, bytes) = (self.cursor.u8()?, self.cursor.counted_bytes()?);
        let identity = match (kind, bytes.try_into()) {
            (UNKNOWN, _) => Identity::Unknown,
            (BUILD_ID, _) => Identity::BuildId(bytes.to_vec()),
            (CONTENT_HASH, Ok(hash)) => Identity::Content(hash),
            _ => return Err(self.cursor.damage("a module has an unknown kind of identity")),
        };
        Ok(Module { identity, path: OsStr::from_bytes(self.cursor.counted_bytes()?).into() })
    }

    fn new_context(&mut self) -> Result<(ContextId, Frame), Damage> {
        let parent = self.cursor.uleb()?;
        let parent = self.context(parent)?;
        self.contexts += 1;
        Ok((parent, Frame { after_call: self.location()?, tail_call: self.cursor.u8()? != 0 }))
    }

    #[inline(always)]
    fn context(&self, index: u64) -> Result<ContextId, Damage> {
        match index < self.contexts.into() {
            true => Ok(ContextId(index as u32)),
            false => Err(self.unknown("context", index)),
        }
    }

    #[inline(always)]
    fn location(&mut self) -> Result<Location, Damage> {
        let index = self.cursor.uleb()?;
        if index >= self.modules.into() {
            return Err(self.unknown("module", index));
        }
        Ok(Location { module: ModuleId(index as u32), offset: FileOffset(self.cursor.uleb()?) })
    }

    #[cold]
    fn unknown(&self, what: &str, index: u64) -> Damage {
        self.cursor.damage(format!("there is no {what} {index}"))
    }

    #[inline(always)]
    fn range(&mut self) -> Result<Range, Damage> {
        let Location { module, offset: first } = self.location()?;
        match first.0.checked_add(self.cursor.uleb()?) {
            Some(last) => Ok(Range { module, first, last: FileOffset(last) }),
            None => Err(self.cursor.damage("a range ends before it starts")),
        }
    }

    fn counts<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, Damage>,
    ) -> Result<Vec<Row<T>>, Damage> {
        let mut index = 0u64;
        self.list(|reader| {
            index = index.saturating_add(reader.cursor.uleb()?);
            Ok((reader.context(index)?, item(reader)?, reader.cursor.uleb()?))
        })
    }

    fn statistics(&mut self) -> Result<Statistics, Damage> {
        let mut statistics = Statistics::default();
        for tally in statistics.tallies_mut() {
            for _ in 0..self.cursor.count()? {
                let name = String::from_utf8_lossy(self.cursor.counted_bytes()?);
                tally.insert(name.into_owned(), self.cursor.uleb()?);
            }
        }
        for _ in 0..self.cursor.count()? {
            statistics.stop_microseconds.add(self.cursor.uleb()?, self.cursor.uleb()?);
        }
        Ok(statistics)
    }
}
