//! A process's memory as the engine and the unwinder want it.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use runahead_engine::{PAGE_SIZE, Page, PageSource, Rights};
use runahead_recording::FileOffset;
use runahead_tracer::{Memory, Region};
use runahead_unwind::{AddressSpace, Code};

use crate::code::{Image, Images};

/// The executable mappings of one process that samples have met. What is cached about its code
/// holds for as long as these do.
pub struct CodeMap {
    generation: u64,
    regions: Vec<(Region, OnceCell<Arc<Image>>)>,
    /// A stack of this process has led outside the copy that was made of it.
    has_scattered_stacks: bool,
}

impl Default for CodeMap {
    fn default() -> Self {
        static GENERATIONS: AtomicU64 = AtomicU64::new(1);
        Self {
            generation: GENERATIONS.fetch_add(1, Ordering::Relaxed),
            regions: Vec::new(),
            has_scattered_stacks: false,
        }
    }
}

impl CodeMap {
    /// Whether every file is still mapped where it was.
    pub fn is_current(&mut self, memory: &mut Memory) -> bool {
        // Generated code comes and goes, and is compared by its bytes.
        self.regions.retain(|(region, _)| region.inode != 0 || region.name == "[vdso]");
        self.regions.iter().all(|(known, image)| {
            memory.region_at(known.addresses.start) == Some(known)
                && !image.get().is_some_and(|image| image.is_overwritten())
        })
    }
}

pub struct Space<'a> {
    memory: &'a mut Memory,
    code: &'a mut CodeMap,
    images: &'a Images,
    assumes_time: bool,
    /// The bytes from `window` on, for the unwinder.
    bytes: Vec<u8>,
    window: u64,
    /// The thread may have run since, so nothing but those bytes can be trusted.
    is_window_fixed: bool,
}

impl<'a> Space<'a> {
    pub fn new(
        memory: &'a mut Memory,
        code: &'a mut CodeMap,
        images: &'a Images,
        assumes_time: bool,
    ) -> Self {
        Self {
            memory,
            code,
            images,
            assumes_time,
            bytes: Vec::new(),
            window: 0,
            is_window_fixed: false,
        }
    }

    /// Copies the stack if it is small, so that it can be unwound after the thread has gone on.
    pub fn copy_stack(&mut self, sp: u64) -> bool {
        const RED_ZONE: u64 = 128;
        const MAX_COPY: u64 = 64 << 10;
        let Some(region) = self.memory.region_at(sp) else { return false };
        self.window = sp.saturating_sub(RED_ZONE).max(region.addresses.start);
        let length = region.addresses.end - self.window;
        if length <= MAX_COPY && !self.code.has_scattered_stacks {
            self.bytes.resize(length as usize, 0);
            self.is_window_fixed = self.memory.read(self.window, &mut self.bytes).is_some();
        }
        if !self.is_window_fixed {
            self.bytes.clear();
        }
        self.is_window_fixed
    }

    /// The image that holds the code at `address`, and the offset in it.
    pub fn locate(&mut self, address: u64) -> Option<(&Arc<Image>, FileOffset)> {
        let index = self.note_code(address)?;
        let (region, image) = &self.code.regions[index];
        let image = image.get_or_init(|| self.images.of(region, self.memory));
        let offset = if region.inode == 0 { 0 } else { region.offset };
        Some((image, FileOffset(offset + (address - region.addresses.start))))
    }

    fn note_code(&mut self, address: u64) -> Option<usize> {
        let regions = &mut self.code.regions;
        let index = regions.partition_point(|(region, _)| region.addresses.end <= address);
        if !regions.get(index).is_some_and(|(region, _)| region.addresses.contains(&address)) {
            let region = self.memory.region_at(address).filter(|region| region.is_executable)?;
            regions.insert(index, (region.clone(), OnceCell::new()));
        }
        Some(index)
    }

    fn word_in_window(&self, address: u64) -> Option<u64> {
        let bytes = self.bytes.get(address.checked_sub(self.window)? as usize..)?;
        bytes.first_chunk().map(|&word| u64::from_le_bytes(word))
    }
}

impl PageSource for Space<'_> {
    fn fetch(&mut self, address: u64, page: &mut Page) -> Rights {
        let Some(region) = self.memory.read(address, page) else { return Rights::NONE };
        if region.is_clock_data() && !self.assumes_time {
            return Rights::NONE;
        }
        let is_fixed = (region.inode != 0 || region.name == "[vdso]")
            && !region.is_writable
            && !region.is_shared;
        let rights = Rights::READ
            .and_if(region.is_writable, Rights::WRITE)
            .and_if(region.is_executable, Rights::EXECUTE)
            .and_if(!is_fixed, Rights::GENERATED);
        if region.is_executable {
            // By the time that the trace is counted, the process may be gone.
            self.note_code(address);
        }
        rights
    }
}

impl AddressSpace for Space<'_> {
    fn generation(&self) -> u64 {
        self.code.generation
    }

    fn read_word(&mut self, address: u64) -> Option<u64> {
        if let Some(word) = self.word_in_window(address) {
            return Some(word);
        }
        let (offset, mut word) = (address as usize % PAGE_SIZE, [0; 8]);
        if self.is_window_fixed && !self.memory.region_at(address)?.is_executable {
            self.code.has_scattered_stacks = true;
            None
        } else if self.is_window_fixed || offset > PAGE_SIZE - word.len() {
            self.memory.read(address, &mut word).map(|_| u64::from_le_bytes(word))
        } else {
            self.window = address - offset as u64;
            self.bytes.resize(PAGE_SIZE, 0);
            if self.memory.read(self.window, &mut self.bytes).is_none() {
                self.bytes.clear();
            }
            self.word_in_window(address)
        }
    }

    fn code_at(&mut self, address: u64) -> Option<Code> {
        let (image, offset) = self.locate(address)?;
        Some(image.file.clone().map_or(Code::Generated, |file| Code::File(file, offset)))
    }
}
