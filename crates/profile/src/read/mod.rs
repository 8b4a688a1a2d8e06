//! Readers, one per format. Each hands its records to an [`Intake`].

mod afdo;
mod binary;
mod detect;
mod extensible;
mod intake;
mod name_table;
mod sections;
mod text;

use runahead_files::Damage;

use self::detect::{Container, detect};
use self::intake::Intake;
use crate::merge::two_checksums;
use crate::{KindMismatch, Merged, Merger, Profile, Summary};

pub use sections::Section;
pub(crate) use text::reads_back;

/// Why a profile was not read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// The file is something else, or contradicts itself.
    #[error("{0}")]
    Content(String),
    /// A line of a text profile is wrong.
    #[error("line {line}: {cause}")]
    Text {
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// A binary profile ends too soon.
    #[error("the binary profile is truncated at byte {0}; copy or generate it again")]
    Truncated(usize),
    /// A binary profile is wrong in another way.
    #[error("the binary profile is damaged {0}; copy or generate it again")]
    Damaged(Damage),
    /// The profile cannot be added to the earlier ones.
    #[error(transparent)]
    Mismatch(#[from] KindMismatch),
}

impl From<Damage> for ReadError {
    fn from(damage: Damage) -> Self {
        if damage.is_truncation() { Self::Truncated(damage.offset) } else { Self::Damaged(damage) }
    }
}

/// The last compiler pass whose flow-sensitive discriminator bits are kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DiscriminatorPass {
    /// Bits 0 to 7.
    Base,
    /// Bits 0 to 13.
    Pass1,
    /// Bits 0 to 19.
    Pass2,
    /// Bits 0 to 25.
    Pass3,
    /// All bits.
    #[default]
    Last,
}

impl DiscriminatorPass {
    /// The bits that are kept.
    pub fn mask(self) -> u32 {
        u32::MAX >> (24 - 6 * self as u32)
    }
}

/// What to read of a file. The default is all of it.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// Only these functions, by symbol, canonical name or decimal hash, and the contexts that pass
    /// through them. In an extensible binary, no other record is decoded.
    pub functions: Option<Vec<Vec<u8>>>,
    /// Leave out the records that a split layout marks as flat.
    pub skip_flat: bool,
    /// Leave out the symbol list.
    pub skip_symbols: bool,
    /// Take discriminators as flow-sensitive, which only an extensible binary can say itself.
    pub flow_sensitive: bool,
    /// In a flow-sensitive profile, drop the bits of later passes and add up what becomes equal.
    pub pass: DiscriminatorPass,
}

impl Profile {
    /// Reads a whole file of any format.
    pub fn from_bytes(data: &[u8]) -> Result<Self, ReadError> {
        Self::read(data, &ReadOptions::default())
    }

    /// Reads a file of any format, or part of it.
    pub fn read(data: &[u8], options: &ReadOptions) -> Result<Self, ReadError> {
        let mut merger = Merger::default();
        merger.add_file(data, options, 1)?;
        let Merged { profile, conflicts, .. } = merger.finish();
        match conflicts.first() {
            Some(first) => Err(two_checksums(&first.function, first.kept.0, first.dropped.0)),
            None => Ok(profile),
        }
    }
}

impl Merger {
    /// Adds a file of any format, with its counts multiplied by `weight`.
    ///
    /// After an error the sum holds part of the file. To skip bad files, [`Profile::read`] each and
    /// [`add`](Self::add) it.
    pub fn add_file(
        &mut self,
        data: &[u8],
        options: &ReadOptions,
        weight: u64,
    ) -> Result<(), ReadError> {
        let mut intake = Intake::new(self, options, weight);
        match detect(data)? {
            Container::Text => text::read(data, &mut intake)?,
            Container::Binary => binary::read(data, &mut intake)?,
            Container::Extensible => extensible::read(data, &mut intake)?,
            Container::Afdo => afdo::read(data, &mut intake)?,
        }
        intake.finish()
    }
}

/// The section table of an extensible binary, or `None` for another format.
pub fn sections(data: &[u8]) -> Result<Option<Vec<Section>>, ReadError> {
    Ok((detect(data)? == Container::Extensible).then(|| sections::table(data)).transpose()?)
}

/// The summary that an LLVM binary profile holds, which is the one that compilers use.
pub fn stored_summary(data: &[u8]) -> Result<Option<Summary>, ReadError> {
    Ok(match detect(data)? {
        Container::Binary => Some(binary::summary(&mut binary::after_version(data)?)?),
        Container::Extensible => extensible::summary(data)?,
        Container::Text | Container::Afdo => None,
    })
}
