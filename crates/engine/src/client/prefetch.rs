//! Guesses which pages the next burst will touch, from those that recent ones did.

use rustc_hash::FxHashMap;

use crate::PAGE_SIZE;

/// More guesses than this would leave too little room for the pages that are really needed.
const MAX_GUESSES: usize = 256;

#[derive(Default)]
pub struct Predictor {
    /// For each page, a bit for each of the last eight bursts: the top one is the latest.
    history: FxHashMap<u64, Use>,
    /// The likeliest first.
    guesses: Vec<(u64, Use)>,
    next: usize,
    /// Where a thread that walks through memory will be next.
    ahead: Option<u64>,
}

#[derive(Clone, Copy, Default)]
struct Use {
    bursts: u8,
    /// How early it was needed.
    rank: usize,
}

impl Predictor {
    pub fn learn(&mut self, used: impl Iterator<Item = (u64, usize)>) {
        self.history.retain(|_, page| {
            page.bursts >>= 1;
            page.bursts != 0
        });
        for (address, rank) in used {
            let page = self.history.entry(address).or_default();
            *page = Use { bursts: page.bursts | 0x80, rank };
        }
        self.guesses.clear();
        let recurring =
            self.history.iter().filter(|page| page.1.bursts > 0x40 || page.1.count() > 1);
        self.guesses.extend(recurring.map(|(&address, &page)| (address, page)));
        self.guesses
            .sort_unstable_by_key(|(_, page)| (!page.is_likely(), 8 - page.count(), page.rank));
        self.guesses.truncate(MAX_GUESSES);
    }

    pub fn start(&mut self) {
        (self.next, self.ahead) = (0, None);
    }

    pub fn expect_after(&mut self, page: u64) {
        self.ahead = page.checked_add(PAGE_SIZE as u64);
    }

    pub fn next(&mut self) -> Option<u64> {
        if let Some(page) = self.ahead.take() {
            return Some(page);
        }
        let guess = self.guesses.get(self.next)?;
        self.next += 1;
        Some(guess.0)
    }
}

impl Use {
    fn count(self) -> u32 {
        self.bursts.count_ones()
    }

    fn is_likely(self) -> bool {
        (self.bursts >> 4).count_ones() >= 2
    }
}
