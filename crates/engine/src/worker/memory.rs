//! The guest's memory: private copies of its pages, and the TLB that leads translated code to them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Link;
use super::arena::{Arena, TLB_ENTRIES, TlbEntry};
use crate::channel::{MAX_PAGES, SharedPage};
use crate::page::page_of;
use crate::{End, PAGE_SIZE, Rights};

/// How an instruction uses its memory operand.
#[derive(Debug, Clone, Copy)]
pub struct Access {
    pub size: u16,
    pub writes: bool,
    /// A mask may exclude the bytes that lie in a missing page.
    pub is_masked: bool,
}

#[derive(Clone, Copy)]
struct Served {
    slot: usize,
    rights: Rights,
}

pub struct Memory<'a> {
    link: Link<'a>,
    spin: Duration,
    deadline: Instant,
    copies: FxHashMap<u64, Served>,
    /// The pages that have entered the TLB.
    mapped: Vec<u64>,
    /// Pages that code was translated from, in any burst.
    translated: FxHashSet<u64>,
    /// Executable pages that this burst wrote to.
    overwritten: FxHashSet<u64>,
    /// A write that lies in the bounce buffer.
    pending: Option<(u64, Access)>,
}

impl<'a> Memory<'a> {
    pub fn new(link: Link<'a>) -> Self {
        Self {
            link,
            spin: Duration::ZERO,
            deadline: Instant::now(),
            copies: FxHashMap::default(),
            mapped: Vec::new(),
            translated: FxHashSet::default(),
            overwritten: FxHashSet::default(),
            pending: None,
        }
    }

    /// Drops the copies of the last burst.
    pub fn start(&mut self, arena: &mut Arena, spin: Duration, deadline: Instant) {
        self.clear_tlb(arena);
        self.copies.clear();
        self.overwritten.clear();
        (self.spin, self.deadline, self.pending) = (spin, deadline, None);
    }

    pub fn forget_translated(&mut self) {
        self.translated.clear();
    }

    pub fn clear_tlb(&mut self, arena: &mut Arena) {
        self.mapped.drain(..).chain([0]).for_each(|page| unmap(arena, page));
    }

    /// A hash of the pages that entered the TLB since it was cleared.
    pub fn fingerprint(&self) -> u128 {
        let pages: FxHashSet<_> = self.mapped.iter().collect();
        pages.into_iter().fold(0, |sum: u128, page| {
            let copy = &self.link.channel.pages[self.copies[page].slot];
            sum.wrapping_add(copy.with(|page| twox_hash::XxHash3_128::oneshot(page)))
        })
    }

    /// Where translated code finds the operand at `address`, after a TLB miss.
    pub fn resolve(&mut self, arena: &mut Arena, address: u64, access: Access) -> Result<u64, End> {
        let (page, offset) = (page_of(address), address as usize % PAGE_SIZE);
        if offset + usize::from(access.size) <= PAGE_SIZE {
            match self.page(page, access.writes) {
                Ok(copy) => {
                    self.map(arena, page);
                    return Ok(copy.address() + offset as u64);
                }
                Err(End::Memory) if access.is_masked => {}
                Err(end) => return Err(end),
            }
        }
        // The alignment is kept, for the instructions that trap on a wrong one.
        let bounce = &mut arena.bounce.0[offset % 64..][..access.size.into()];
        self.each_part(address, access, bounce, |copy, part| part.copy_from_slice(copy))?;
        let host = bounce.as_ptr() as u64;
        if access.writes {
            // Whatever uses either page next must come here, to find the write settled.
            self.pending = Some((address, access));
            unmap(arena, page);
            unmap(arena, page.wrapping_add(PAGE_SIZE as u64));
        }
        Ok(host)
    }

    /// Moves a write from the bounce buffer to its pages. Call this whenever translated code stops.
    pub fn settle(&mut self, arena: &mut Arena) {
        if let Some((address, access)) = self.pending.take() {
            let bounce = &mut arena.bounce.0[address as usize % 64..][..access.size.into()];
            let settled =
                self.each_part(address, access, bounce, |copy, part| copy.copy_from_slice(part));
            debug_assert!(settled.is_ok(), "both pages were reached before");
        }
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), End> {
        let access = Access { size: 0, writes: false, is_masked: false };
        self.each_part(address, access, bytes, |copy, part| part.copy_from_slice(copy))
    }

    pub fn write(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), End> {
        let access = Access { size: 0, writes: true, is_masked: false };
        self.each_part(address, access, bytes, |copy, part| copy.copy_from_slice(part))
    }

    /// Copies code from `address` to the end of `bytes` or of its page, and gives the length.
    pub fn read_code(
        &mut self,
        arena: &mut Arena,
        address: u64,
        bytes: &mut [u8],
    ) -> Result<usize, End> {
        let (page, offset) = (page_of(address), address as usize % PAGE_SIZE);
        let copy = self.copy(page)?;
        if !copy.rights.allow(Rights::EXECUTE) {
            return Err(End::Memory);
        }
        if self.overwritten.contains(&page) {
            return Err(End::CodeChanged);
        }
        if self.translated.insert(page) {
            unmap(arena, page);
        }
        let length = bytes.len().min(PAGE_SIZE - offset);
        let page = &self.link.channel.pages[copy.slot];
        page.with(|page| bytes[..length].copy_from_slice(&page[offset..][..length]));
        Ok(length)
    }

    /// Pairs each part of `bytes` with its place in a page copy.
    fn each_part(
        &mut self,
        mut address: u64,
        access: Access,
        mut bytes: &mut [u8],
        action: impl Fn(&mut [u8], &mut [u8]),
    ) -> Result<(), End> {
        while !bytes.is_empty() {
            let offset = address as usize % PAGE_SIZE;
            let (part, rest) = bytes.split_at_mut(bytes.len().min(PAGE_SIZE - offset));
            match self.page(page_of(address), access.writes) {
                Ok(page) => page.with(|page| action(&mut page[offset..][..part.len()], part)),
                Err(End::Memory) if access.is_masked => part.fill(0),
                Err(end) => return Err(end),
            }
            (address, bytes) = (address.wrapping_add(part.len() as u64), rest);
        }
        Ok(())
    }

    fn page(&mut self, page: u64, writes: bool) -> Result<&'a SharedPage, End> {
        let copy = self.copy(page)?;
        if !copy.rights.allow(Rights::READ.and_if(writes, Rights::WRITE)) {
            return Err(End::Memory);
        }
        if writes && copy.rights.allow(Rights::EXECUTE) {
            if self.translated.contains(&page) {
                return Err(End::CodeChanged);
            }
            self.overwritten.insert(page);
        }
        Ok(&self.link.channel.pages[copy.slot])
    }

    fn map(&mut self, arena: &mut Arena, page: u64) {
        let Served { slot, rights } = self.copies[&page];
        let is_watched = rights.allow(Rights::EXECUTE) && !self.overwritten.contains(&page);
        let write = if rights.allow(Rights::WRITE) && !is_watched { page } else { no_match(page) };
        let copy = self.link.channel.pages[slot].address();
        arena.tlb[tlb_index(page)] = TlbEntry { read: page, write, copy };
        self.mapped.push(page);
    }

    fn copy(&mut self, page: u64) -> Result<Served, End> {
        let channel = self.link.channel;
        let served = || channel.order.pages.load(Acquire) as usize;
        let mut has_asked = false;
        loop {
            if let Some(&copy) = self.copies.get(&page) {
                channel.used[copy.slot].store(1, Relaxed);
                return Ok(copy);
            }
            let known = self.copies.len();
            if served() > known {
                for slot in known..served() {
                    let label = channel.labels[slot].load(Relaxed);
                    self.copies
                        .insert(page_of(label), Served { slot, rights: Rights(label as u8) });
                }
            } else if known == MAX_PAGES {
                return Err(End::PageLimit);
            } else if has_asked {
                self.link.wait(self.spin, || served() > known);
            } else if Instant::now() > self.deadline {
                return Err(End::TimeLimit);
            } else {
                channel.answer.wanted.store(page + 1, Release);
                channel.to_engine.ring();
                has_asked = true;
            }
        }
    }
}

fn tlb_index(page: u64) -> usize {
    page as usize / PAGE_SIZE % TLB_ENTRIES
}

/// A tag that no address with the index of `page` can match, as it belongs to another index.
fn no_match(page: u64) -> u64 {
    if tlb_index(page) == 0 { PAGE_SIZE as u64 } else { 0 }
}

fn unmap(arena: &mut Arena, page: u64) {
    arena.tlb[tlb_index(page)] = TlbEntry { read: no_match(page), write: no_match(page), copy: 0 };
}
