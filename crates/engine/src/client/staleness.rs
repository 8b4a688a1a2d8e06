//! Notices when code has changed since it was translated.
//!
//! Generated code is compared before each burst. Code from files hardly ever changes, so it is
//! compared afterwards, when the thread runs again, and only where the burst went.

use rustc_hash::FxHashMap;

use crate::page::page_of;
use crate::{PAGE_SIZE, Page, PageSource, Rights, Segment, Step};

/// Past this many pages of generated code, translating afresh is cheaper than comparing.
const MAX_GENERATED: usize = 128;

pub fn fingerprint(page: &Page) -> u128 {
    twox_hash::XxHash3_128::oneshot(page)
}

struct CodePage {
    address: u64,
    fingerprint: u128,
    is_generated: bool,
    /// The last burst for which it is known to be current.
    checked: u64,
}

#[derive(Default)]
pub struct CodePages {
    pages: Vec<CodePage>,
    by_address: FxHashMap<u64, u32>,
    generated: Vec<u32>,
    /// The pages of each segment's first and last byte.
    of_segment: Vec<[u32; 2]>,
    burst: u64,
}

impl CodePages {
    pub fn is_generated_code_current(&mut self, memory: &mut impl PageSource) -> bool {
        self.burst += 1;
        self.generated.len() <= MAX_GENERATED
            && self.generated.iter().all(|&page| self.pages[page as usize].is_current(memory))
    }

    /// Notes the pages that new segments came from. Tells if they are as they were before.
    pub fn add(
        &mut self,
        segments: &[Segment],
        served: impl Fn(u64) -> Option<(u128, Rights)>,
    ) -> bool {
        segments.iter().all(|segment| {
            let pages = [segment.first, segment.end - 1].map(|byte| self.note(byte, &served));
            let [Some(first), Some(last)] = pages else { return false };
            self.of_segment.push([first, last]);
            true
        })
    }

    pub fn is_path_current(&mut self, steps: &[Step], memory: &mut impl PageSource) -> bool {
        steps.iter().flat_map(|step| self.of_segment[step.segment as usize]).all(|page| {
            let page = &mut self.pages[page as usize];
            std::mem::replace(&mut page.checked, self.burst) == self.burst
                || page.is_generated
                || page.is_current(memory)
        })
    }

    fn note(&mut self, byte: u64, served: impl Fn(u64) -> Option<(u128, Rights)>) -> Option<u32> {
        let address = page_of(byte);
        if let Some(&index) = self.by_address.get(&address) {
            let page = &mut self.pages[index as usize];
            let is_current = std::mem::replace(&mut page.checked, self.burst) == self.burst
                || served(address)?.0 == page.fingerprint;
            return is_current.then_some(index);
        }
        let (fingerprint, rights) = served(address)?;
        let (index, is_generated) = (self.pages.len() as u32, rights.allow(Rights::GENERATED));
        self.pages.push(CodePage { address, fingerprint, is_generated, checked: self.burst });
        self.by_address.insert(address, index);
        if is_generated {
            self.generated.push(index);
        }
        Some(index)
    }
}

impl CodePage {
    fn is_current(&self, memory: &mut impl PageSource) -> bool {
        let mut page = [0; PAGE_SIZE];
        let rights = memory.fetch(self.address, &mut page);
        rights.allow(Rights::EXECUTE) && fingerprint(&page) == self.fingerprint
    }
}
