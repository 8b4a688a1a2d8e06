//! Interned function names, plain or hashed.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::Hasher;

use hashbrown::HashTable;
use md5::{Digest, Md5};
use runahead_files::Printable;
use rustc_hash::{FxHashMap, FxHasher};

/// A name in one [`Names`] table. Its order is that of interning, not of the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(pub(crate) u32);

impl Name {
    /// A dense index, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// LLVM's 64-bit hash of a name: the first half of its MD5.
pub fn guid(name: &[u8]) -> u64 {
    let digest: [u8; 16] = Md5::digest(name).into();
    u128::from_le_bytes(digest) as u64
}

/// The hash that `text` spells, if it does. No symbol is all digits, and one hash in 10^10 is
/// shorter than this.
#[inline]
pub(crate) fn spelled_guid(text: &[u8]) -> Option<u64> {
    if text.len() < 10 || !matches!(text[0], b'1'..=b'9') {
        return None;
    }
    str::from_utf8(text).ok()?.parse().ok()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Plain,
    /// A hash that came as decimal text. LLVM sorts these as text.
    Decimal,
    Hash,
}

#[derive(Debug, Clone, Copy)]
struct Entry {
    start: usize,
    length: u32,
    form: Form,
}

/// A table of names. A plain name and its hash are one [`Name`], whichever comes first, so they
/// merge wherever they occur.
#[derive(Debug, Clone, Default)]
pub struct Names {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// Keeps each text's hash, so that growing and probing stay within the table.
    by_text: HashTable<(u32, Name)>,
    /// Empty until the first hashed name, since MD5 costs more than all the rest of reading.
    by_guid: FxHashMap<u64, Name>,
}

#[inline]
pub(crate) fn text_hash(text: &[u8]) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write(text);
    hasher.finish() as u32
}

#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Names {
    /// The name with this text. Ten or more decimal digits are taken as a hash.
    #[inline]
    pub fn intern(&mut self, text: impl AsRef<[u8]>) -> Name {
        let text = text.as_ref();
        self.intern_prehashed(text, text_hash(text))
    }

    pub(crate) fn intern_prehashed(&mut self, text: &[u8], hash: u32) -> Name {
        if let Some(name) = self.find_plain(text, hash) {
            return name;
        }
        if let Some(guid) = spelled_guid(text) {
            return self.intern_hashed(guid, Form::Decimal);
        }
        let entry = self.store(text, Form::Plain);
        let mut name = self.next();
        if !self.by_guid.is_empty() {
            name = *self.by_guid.entry(guid(text)).or_insert(name);
        }
        match self.entries.get_mut(name.index()) {
            Some(hashed) => *hashed = entry,
            None => self.entries.push(entry),
        }
        self.by_text.insert_unique(spread(hash), (hash, name), |&(hash, _)| spread(hash));
        name
    }

    /// Makes room for `count` names in all.
    pub(crate) fn reserve(&mut self, count: usize) {
        let more = count.saturating_sub(self.entries.len());
        self.entries.reserve(more);
        self.by_text.reserve(more, |&(hash, _)| spread(hash));
    }

    /// The name with this hash.
    pub fn intern_guid(&mut self, guid: u64) -> Name {
        self.intern_hashed(guid, Form::Hash)
    }

    /// The name that another table calls `name`.
    pub fn import(&mut self, other: &Self, name: Name) -> Name {
        match other.entries[name.index()].form {
            Form::Hash => self.intern_guid(other.guid(name)),
            _ => self.intern(other.text(name)),
        }
    }

    fn intern_hashed(&mut self, guid: u64, form: Form) -> Name {
        if self.by_guid.is_empty() {
            self.by_guid = self.iter().map(|name| (self.guid(name), name)).collect();
        }
        let next = self.next();
        let name = *self.by_guid.entry(guid).or_insert(next);
        if name == next {
            let entry = self.store(guid.to_string().as_bytes(), form);
            self.entries.push(entry);
        }
        name
    }

    fn next(&self) -> Name {
        Name(u32::try_from(self.entries.len()).expect("fewer than 2^32 names"))
    }

    fn store(&mut self, text: &[u8], form: Form) -> Entry {
        let length = u32::try_from(text.len()).expect("a name shorter than 4 GiB");
        let entry = Entry { start: self.bytes.len(), length, form };
        self.bytes.extend_from_slice(text);
        entry
    }

    #[inline]
    pub(crate) fn find_plain(&self, text: &[u8], hash: u32) -> Option<Name> {
        let same = |&(other, name): &(u32, Name)| other == hash && self.text(name) == text;
        self.by_text.find(spread(hash), same).map(|&(_, name)| name)
    }

    /// The name with this text, or with its hash, if there is one.
    pub fn find(&self, text: impl AsRef<[u8]>) -> Option<Name> {
        let text = text.as_ref();
        self.find_plain(text, text_hash(text)).or_else(|| match spelled_guid(text) {
            Some(guid) => self.by_guid.get(&guid).copied(),
            None if self.by_guid.is_empty() => None,
            None => self.by_guid.get(&guid(text)).copied(),
        })
    }

    /// The name's bytes, or its hash in decimal if they are unknown.
    #[inline]
    pub fn text(&self, name: Name) -> &[u8] {
        let entry = self.entries[name.index()];
        &self.bytes[entry.start..][..entry.length as usize]
    }

    /// The name as a string, with invalid UTF-8 replaced.
    pub fn lossy(&self, name: Name) -> Cow<'_, str> {
        String::from_utf8_lossy(self.text(name))
    }

    /// The same names for display, with control characters escaped.
    pub(crate) fn printable(&self) -> Cow<'_, Self> {
        let suspect = |text: &[u8]| text.iter().fold(false, |any, b| any | !matches!(b, 32..127));
        let mut names = Cow::Borrowed(self);
        for name in self.iter().filter(|&name| suspect(self.text(name))) {
            let (names, text) = (names.to_mut(), Printable(&self.lossy(name)).to_string());
            names.entries[name.index()] = names.store(text.as_bytes(), Form::Plain);
        }
        names
    }

    /// Whether only the hash of the name is known.
    pub fn is_hashed(&self, name: Name) -> bool {
        self.entries[name.index()].form != Form::Plain
    }

    /// The name's hash.
    pub fn guid(&self, name: Name) -> u64 {
        match self.is_hashed(name) {
            true => self.lossy(name).parse().expect("a hash is stored in decimal"),
            false => guid(self.text(name)),
        }
    }

    /// The order of files: hashes first, as numbers, then text as bytes.
    pub fn compare(&self, a: Name, b: Name) -> Ordering {
        if a == b { Ordering::Equal } else { self.sort_key(a).cmp(&self.sort_key(b)) }
    }

    #[inline]
    pub(crate) fn sort_key(&self, name: Name) -> (u8, &[u8]) {
        let text = self.text(name);
        let is_number = self.entries[name.index()].form == Form::Hash;
        (if is_number { text.len() as u8 } else { u8::MAX }, text)
    }

    /// Every name, in the order of interning.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Name> + use<> {
        (0..self.next().0).map(Name)
    }
}
