//! The numbers of the container, and its encoder. The runtime compiles this file too, so it uses
//! nothing but `core`.

pub const MAGIC: [u8; 4] = *b"CTXP";
pub const VERSION: u64 = 4;
pub const OLD_VERSION: u64 = 1;

/// What an entry is, in [`ENTRY_BITS`] bits.
pub mod entry {
    pub const END: u64 = 0;
    pub const BLOCK: u64 = 1;
    pub const RECORD: u64 = 3;
}
pub const ENTRY_BITS: u32 = 2;

pub mod block {
    pub const INFO: u64 = 0;
    pub const METADATA: u64 = 8;
    pub const CONTEXTS: u64 = 9;
    pub const ROOT: u64 = 10;
    pub const CONTEXT: u64 = 11;
    pub const FLAT_PROFILES: u64 = 12;
    pub const FLAT: u64 = 13;
    pub const UNHANDLED: u64 = 14;
    /// Both roots and their callees, in version 1.
    pub const OLD_CONTEXT: u64 = 9;
}

pub mod record {
    pub const VERSION: u64 = 1;
    pub const GUID: u64 = 2;
    pub const SITE: u64 = 3;
    pub const COUNTERS: u64 = 4;
    pub const TOTAL_ENTRIES: u64 = 5;
}

/// For llvm-bcanalyzer: each block's id, name and records. Records are named by their codes.
type BlockInfo = &'static [(u64, &'static str, &'static [u64])];
const RECORD_NAMES: [&str; 6] =
    ["", "Version", "GUID", "CalleeIndex", "Counters", "TotalRootEntryCount"];
const BLOCKS: BlockInfo = &[
    (block::METADATA, "Metadata", &[record::VERSION]),
    (block::CONTEXTS, "Contexts", &[]),
    (block::ROOT, "Root", &[record::GUID, record::TOTAL_ENTRIES, record::COUNTERS]),
    (block::UNHANDLED, "Unhandled", &[]),
    (block::CONTEXT, "Context", &[record::GUID, record::SITE, record::COUNTERS]),
    (block::FLAT_PROFILES, "FlatProfiles", &[]),
    (block::FLAT, "Flat", &[record::GUID, record::COUNTERS]),
];
const OLD_BLOCKS: BlockInfo = &[
    (block::METADATA, "Metadata", &[record::VERSION]),
    (block::OLD_CONTEXT, "Context", &[record::GUID, record::SITE, record::COUNTERS]),
];

/// A growing list of the file's 32-bit words.
pub trait Words {
    fn push(&mut self, word: u32);
    fn as_mut_slice(&mut self) -> &mut [u32];
}

/// A block that has yet to be ended: the index of its first word.
#[derive(Clone, Copy)]
#[must_use]
pub struct Block(usize);

/// Writes one profile. The caller nests the blocks as the format requires.
pub struct Encoder<W> {
    words: W,
    pending: u64,
    pending_bits: u32,
    is_old: bool,
    metadata: Block,
}

impl<W: Words> Encoder<W> {
    pub fn new(words: W, version: u64) -> Self {
        let is_old = version == OLD_VERSION;
        let mut this = Self { words, pending: 0, pending_bits: 0, is_old, metadata: Block(0) };
        this.bits(u32::from_le_bytes(MAGIC).into(), 32);
        let info = this.begin(block::INFO);
        for &(id, name, records) in if is_old { OLD_BLOCKS } else { BLOCKS } {
            this.record(1, [id].into_iter());
            this.record(2, name.bytes().map(u64::from));
            for &code in records {
                let name = RECORD_NAMES[code as usize].as_bytes();
                let operand = |i: usize| i.checked_sub(1).map_or(code, |i| name[i].into());
                this.record(3, (0..name.len() + 1).map(operand));
            }
        }
        this.end(info);
        this.metadata = this.begin(block::METADATA);
        this.record(record::VERSION, [version].into_iter());
        this
    }

    pub fn finish(mut self) -> W {
        self.end(self.metadata);
        self.words
    }

    /// Calls `write` inside a block that only the newer version has. In the older, roots are
    /// written without the block around them, and flat counters are not written.
    pub fn section(&mut self, id: u64, write: impl FnOnce(&mut Self)) {
        if !self.is_old {
            let section = self.begin(id);
            write(self);
            self.end(section);
        } else if id == block::CONTEXTS {
            write(self);
        }
    }

    pub fn begin_root(
        &mut self,
        guid: u64,
        total_entries: u64,
        counters: impl ExactSizeIterator<Item = u64>,
    ) -> Block {
        match self.is_old {
            true => self.begin_function(block::OLD_CONTEXT, guid, None, counters),
            false => {
                let total = Some((record::TOTAL_ENTRIES, total_entries));
                self.begin_function(block::ROOT, guid, total, counters)
            }
        }
    }

    pub fn begin_context(
        &mut self,
        guid: u64,
        site: u32,
        counters: impl ExactSizeIterator<Item = u64>,
    ) -> Block {
        let id = if self.is_old { block::OLD_CONTEXT } else { block::CONTEXT };
        self.begin_function(id, guid, Some((record::SITE, site.into())), counters)
    }

    pub fn flat(&mut self, guid: u64, counters: impl ExactSizeIterator<Item = u64>) {
        let flat = self.begin_function(block::FLAT, guid, None, counters);
        self.end(flat);
    }

    pub fn end(&mut self, Block(start): Block) {
        self.bits(entry::END, ENTRY_BITS);
        self.align();
        let words = self.words.as_mut_slice();
        let length = words.len().saturating_sub(start) as u32;
        if let Some(word) = words.get_mut(start.wrapping_sub(1)) {
            *word = length;
        }
    }

    fn begin_function(
        &mut self,
        id: u64,
        guid: u64,
        extra: Option<(u64, u64)>,
        counters: impl ExactSizeIterator<Item = u64>,
    ) -> Block {
        let block = self.begin(id);
        self.record(record::GUID, [guid].into_iter());
        if let Some((code, value)) = extra {
            self.record(code, [value].into_iter());
        }
        self.record(record::COUNTERS, counters);
        block
    }

    fn begin(&mut self, id: u64) -> Block {
        self.bits(entry::BLOCK, ENTRY_BITS);
        self.bits(id, 8);
        self.bits(ENTRY_BITS.into(), 4);
        self.align();
        self.words.push(0);
        Block(self.words.as_mut_slice().len())
    }

    #[inline]
    fn record(&mut self, code: u64, operands: impl ExactSizeIterator<Item = u64>) {
        self.bits(entry::RECORD, ENTRY_BITS);
        self.number(code);
        self.number(operands.len() as u64);
        operands.for_each(|operand| self.number(operand));
    }

    /// Five bits at a time, each group with a sixth that says whether more follow.
    #[inline]
    fn number(&mut self, mut value: u64) {
        while value >= 32 {
            self.bits(value & 31 | 32, 6);
            value >>= 5;
        }
        self.bits(value, 6);
    }

    #[inline]
    fn bits(&mut self, value: u64, count: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += count;
        if self.pending_bits >= 32 {
            self.words.push(self.pending as u32);
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    fn align(&mut self) {
        self.bits(0, (32 - self.pending_bits) % 32);
    }
}
