//! A process's memory as the engine and the unwinder want it.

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
    regions: Vec<(Region, Arc<Image>)>,
}

impl Default for CodeMap {
    fn default() -> Self {
        static GENERATIONS: AtomicU64 = AtomicU64::new(1);
        Self { generation: GENERATIONS.fetch_add(1, Ordering::Relaxed), regions: Vec::new() }
    }
}

impl CodeMap {
    /// Whether every file is still mapped where it was.
    pub fn is_current(&mut self, memory: &mut Memory) -> bool {
        // Generated code comes and goes, and is compared by its bytes.
        self.regions.retain(|(_, image)| image.module.path.as_os_str() != "[generated]");
        self.regions.iter().all(|(known, _)| memory.region_at(known.addresses.start) == Some(known))
    }
}

pub struct Space<'a> {
    memory: &'a mut Memory,
    code: &'a mut CodeMap,
    images: &'a Images,
    /// The page that the unwinder read last.
    window: Option<u64>,
    page: Page,
}

impl<'a> Space<'a> {
    pub fn new(memory: &'a mut Memory, code: &'a mut CodeMap, images: &'a Images) -> Self {
        Self { memory, code, images, window: None, page: [0; PAGE_SIZE] }
    }

    /// The image that holds the code at `address`, and the offset in it.
    pub fn locate(&mut self, address: u64) -> Option<(&Arc<Image>, FileOffset)> {
        let regions = &mut self.code.regions;
        let index = regions.partition_point(|(region, _)| region.addresses.end <= address);
        if !regions.get(index).is_some_and(|(region, _)| region.addresses.contains(&address)) {
            let region =
                self.memory.region_at(address).filter(|region| region.is_executable)?.clone();
            let image = self.images.of(&region, self.memory);
            regions.insert(index, (region, image));
        }
        let (region, image) = &regions[index];
        let offset = if region.inode == 0 { 0 } else { region.offset };
        Some((image, FileOffset(offset + (address - region.addresses.start))))
    }
}

impl PageSource for Space<'_> {
    fn fetch(&mut self, address: u64, page: &mut Page) -> Rights {
        let Some(region) = self.memory.read(address, page) else { return Rights::NONE };
        let is_fixed = (region.inode != 0 || region.name == "[vdso]")
            && !region.is_writable
            && !region.is_shared;
        let rights = Rights::READ
            .and_if(region.is_writable, Rights::WRITE)
            .and_if(region.is_executable, Rights::EXECUTE)
            .and_if(!is_fixed, Rights::GENERATED);
        if region.is_executable {
            // By the time that the trace is counted, the process may be gone.
            self.locate(address);
        }
        rights
    }
}

impl AddressSpace for Space<'_> {
    fn generation(&self) -> u64 {
        self.code.generation
    }

    fn read_word(&mut self, address: u64) -> Option<u64> {
        let offset = address as usize % PAGE_SIZE;
        let start = address - offset as u64;
        if offset > PAGE_SIZE - 8 {
            let mut word = [0; 8];
            return self.memory.read(address, &mut word).map(|_| u64::from_le_bytes(word));
        }
        if self.window.take() != Some(start) {
            self.memory.read(start, &mut self.page)?;
        }
        self.window = Some(start);
        self.page[offset..].first_chunk().map(|&word| u64::from_le_bytes(word))
    }

    fn code_at(&mut self, address: u64) -> Option<Code> {
        let (image, offset) = self.locate(address)?;
        Some(image.file.clone().map_or(Code::Generated, |file| Code::File(file, offset)))
    }
}
