//! Reads a recording, refusing any damage.

use std::ffi::OsStr;
use std::hash::Hash;
use std::os::unix::ffi::OsStrExt;

use runahead_files::{Cursor, Damage};

use super::{BUILD_ID, CONTENT_HASH, MAGIC, UNKNOWN, VERSION};
use crate::{
    Branch, ContextId, Counts, FileOffset, Frame, Identity, Location, Module, ModuleId, Range,
    Recording, Statistics,
};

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
        if !data.starts_with(MAGIC) {
            return Err(ReadError::NotARecording);
        }
        let mut reader = Reader {
            cursor: Cursor::new(data),
            modules: Vec::new(),
            contexts: vec![ContextId::ROOT, ContextId::TRUNCATED],
        };
        match reader.version().map_err(ReadError::Damaged)? {
            VERSION => reader.recording(data).map_err(ReadError::Damaged),
            other => Err(ReadError::Version(other)),
        }
    }
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    /// The id in memory for each id in the file.
    modules: Vec<ModuleId>,
    contexts: Vec<ContextId>,
}

impl Reader<'_> {
    fn version(&mut self) -> Result<u32, Damage> {
        self.cursor.bytes(MAGIC.len())?;
        self.cursor.array().map(u32::from_le_bytes)
    }

    fn recording(&mut self, data: &[u8]) -> Result<Recording, Damage> {
        let mut recording = Recording::default();
        for _ in 0..self.cursor.count()? {
            let module = self.module()?;
            self.modules.push(recording.modules.intern(module));
        }
        for _ in 0..self.cursor.count()? {
            let parent = self.cursor.uleb()?;
            let parent = self.context(parent)?;
            let frame = Frame { after_call: self.location()?, tail_call: self.cursor.u8()? != 0 };
            self.contexts.push(recording.contexts.child(parent, frame));
        }
        recording.ranges = self.counts(Self::range)?;
        recording.branches =
            self.counts(|reader| Ok(Branch { from: reader.location()?, to: reader.location()? }))?;
        recording.time = self.counts(Self::location)?;
        recording.statistics = self.statistics()?;

        let checksum = crc32fast::hash(&data[..self.cursor.offset()]);
        if self.cursor.array().map(u32::from_le_bytes)? != checksum {
            return Err(self.cursor.damage("the checksum does not match"));
        }
        if !self.cursor.rest().is_empty() {
            return Err(self.cursor.damage("other data follows its end"));
        }
        Ok(recording)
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

    fn context(&self, index: u64) -> Result<ContextId, Damage> {
        let context = self.contexts.get(index as usize).copied();
        context.ok_or_else(|| self.cursor.damage(format!("there is no context {index}")))
    }

    fn location(&mut self) -> Result<Location, Damage> {
        let index = self.cursor.uleb()?;
        let Some(&module) = self.modules.get(index as usize) else {
            return Err(self.cursor.damage(format!("there is no module {index}")));
        };
        Ok(Location { module, offset: FileOffset(self.cursor.uleb()?) })
    }

    fn range(&mut self) -> Result<Range, Damage> {
        let Location { module, offset: first } = self.location()?;
        match first.0.checked_add(self.cursor.uleb()?) {
            Some(last) => Ok(Range { module, first, last: FileOffset(last) }),
            None => Err(self.cursor.damage("a range ends before it starts")),
        }
    }

    fn counts<T: Copy + Eq + Hash>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, Damage>,
    ) -> Result<Counts<T>, Damage> {
        let rows = self.cursor.count()?;
        let mut counts = Counts::default();
        // A row takes at least four bytes.
        counts.0.reserve(rows.min(self.cursor.rest().len() / 4));
        let mut index = 0u64;
        for _ in 0..rows {
            index = index.saturating_add(self.cursor.uleb()?);
            counts.add(self.context(index)?, item(self)?, self.cursor.uleb()?);
        }
        Ok(counts)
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
