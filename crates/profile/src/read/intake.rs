//! What all readers share: resolving a file's names, choosing records, and adding them to a sum.

use rustc_hash::FxHashSet;

use super::{ReadError, ReadOptions};
use crate::merge::Batch;
use crate::names::{spelled_guid, text_hash};
use crate::{Context, Kind, Merger, Name, Samples, Suffixes, canonical_name, guid, parallel};

/// A name as a file has it.
#[derive(Clone, Copy)]
pub(super) enum Spelling<'a> {
    Text(&'a [u8]),
    Hash(u64),
}

/// Records whose [`Name`]s index a table of [`Spelling`]s.
pub(super) type Records = Vec<(Context, Samples)>;

/// The functions that the caller asked for.
pub(super) struct Wanted<'a> {
    texts: FxHashSet<&'a [u8]>,
    hashes: FxHashSet<u64>,
    /// A bit for each length of text, modulo 128.
    lengths: u128,
    any_decimal: bool,
}

impl<'a> Wanted<'a> {
    fn new(symbols: &'a [Vec<u8>]) -> Self {
        let forms = [Suffixes::KeepAll, Suffixes::KeepUnique, Suffixes::DropSelected];
        let texts: FxHashSet<_> = symbols
            .iter()
            .flat_map(|symbol| forms.map(|form| canonical_name(symbol, form)))
            .collect();
        Self {
            hashes: texts
                .iter()
                .map(|text| spelled_guid(text).unwrap_or_else(|| guid(text)))
                .collect(),
            lengths: texts.iter().fold(0, |bits, text| bits | 1 << (text.len() % 128)),
            any_decimal: texts.iter().any(|text| spelled_guid(text).is_some()),
            texts,
        }
    }

    #[inline]
    fn has_length(&self, text: &[u8]) -> bool {
        self.lengths >> (text.len() % 128) & 1 != 0
    }

    #[inline]
    pub fn has(&self, name: Spelling) -> bool {
        match name {
            Spelling::Hash(hash) => self.hashes.contains(&hash),
            // Most of a table is ruled out without a look at its text. A hash has at most 20 digits.
            Spelling::Text(text)
                if text.len() > 20 && !self.any_decimal && !self.has_length(text) =>
            {
                false
            }
            Spelling::Text(text) => match spelled_guid(text) {
                Some(hash) => self.hashes.contains(&hash),
                None if self.any_decimal => self.hashes.contains(&guid(text)),
                None => self.texts.contains(text),
            },
        }
    }
}

/// One file on its way into a [`Merger`].
pub(super) struct Intake<'a> {
    merger: &'a mut Merger,
    weight: u64,
    pub options: &'a ReadOptions,
    pub wanted: Option<Wanted<'a>>,
    /// Set by the reader; `flow_sensitive` before the first record.
    pub kind: Kind,
}

impl<'a> Intake<'a> {
    pub fn new(merger: &'a mut Merger, options: &'a ReadOptions, weight: u64) -> Self {
        let wanted = options.functions.as_deref().map(Wanted::new);
        let kind = Kind { flow_sensitive: options.flow_sensitive, ..Kind::default() };
        Self { merger, weight, options, wanted, kind }
    }

    /// The sum's name for each spelling. Known names, the usual case, are found on all cores.
    pub fn resolve(&mut self, tables: &[&[Spelling]]) -> Vec<Vec<Name>> {
        let names = &mut self.merger.profile.names;
        let find = |table: &&[Spelling]| {
            let hash = |spelling: &Spelling| match spelling {
                Spelling::Text(text) => text_hash(text),
                Spelling::Hash(_) => 0,
            };
            // With hashing out of the way, the cache misses of several look-ups overlap.
            let hashes: Vec<_> = table.iter().map(hash).collect();
            let find = |(&spelling, hash): (&Spelling, u32)| match spelling {
                Spelling::Text(text) => names.find_plain(text, hash).ok_or(hash),
                Spelling::Hash(_) => Err(hash),
            };
            table.iter().zip(hashes).map(find).collect()
        };
        let found: Vec<Vec<Result<Name, u32>>> = parallel::map(tables, find);
        let mut intern = |(&spelling, found): (&Spelling, Result<Name, u32>)| {
            found.unwrap_or_else(|hash| match spelling {
                Spelling::Text(text) => names.intern_prehashed(text, hash),
                Spelling::Hash(guid) => names.intern_guid(guid),
            })
        };
        let intern_all = |(table, found): (&&[Spelling], Vec<_>)| {
            table.iter().zip(found).map(&mut intern).collect()
        };
        tables.iter().zip(found).map(intern_all).collect()
    }

    /// Resolves one large table.
    pub fn resolve_table<'s>(
        &mut self,
        table: impl IntoIterator<Item = Spelling<'s>>,
    ) -> Vec<Name> {
        let table = Vec::from_iter(table);
        self.merger.profile.names.reserve(table.len());
        self.resolve(&Vec::from_iter(table.chunks(2048))).concat()
    }

    pub fn add_symbols(&mut self, symbols: Vec<Spelling>) {
        let symbols = self.resolve_table(symbols);
        self.merger.profile.symbols.extend(symbols);
    }

    pub fn add(&mut self, mut batches: Vec<Batch>) -> Result<(), ReadError> {
        if let Some(wanted) = &self.wanted {
            let all = &self.merger.profile.names;
            for Batch { records, names } in &mut batches {
                let is_wanted =
                    |name: Name| wanted.has(Spelling::Text(all.text(names[name.index()])));
                records.retain(|(context, _)| context.frames().any(|frame| is_wanted(frame.name)));
            }
        }
        let mask = if self.kind.flow_sensitive { self.options.pass.mask() } else { u32::MAX };
        self.merger.add_batches(batches, self.weight, mask)
    }

    /// Adds the records that `next` decodes, one round while it decodes the following one.
    pub fn add_stream(
        &mut self,
        names: &[Name],
        mut next: impl FnMut() -> Result<Option<(Context, Samples)>, ReadError> + Send,
    ) -> Result<(), ReadError> {
        const BATCH: usize = 256;
        const BATCHES: usize = 8;
        let mut round = || -> Result<Vec<Batch>, ReadError> {
            let mut batches = Vec::new();
            while batches.len() < BATCHES {
                let records = std::iter::from_fn(|| next().transpose()).take(BATCH);
                let records: Records = records.collect::<Result<_, _>>()?;
                if records.is_empty() {
                    break;
                }
                batches.push(Batch { records, names });
            }
            Ok(batches)
        };
        let mut batches = round()?;
        while !batches.is_empty() {
            let (following, added) = rayon::join(&mut round, || self.add(batches));
            batches = added.and(following)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), ReadError> {
        Ok(self.merger.end_input(self.kind)?)
    }
}
