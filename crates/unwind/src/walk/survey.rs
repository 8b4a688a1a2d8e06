//! One pass over a file's code, to find where functions start and which jumps leave them.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction};
use rustc_hash::FxHashSet;

use crate::elf::Elf;
use crate::instruction::{Flow, is_padding};

/// The code, cut into regions at every known start. A region holds one function, or more where
/// symbols are missing and nothing calls the others directly.
pub(super) struct Survey {
    /// Sorted: where functions, their parts and sections start, and where sections end.
    cuts: Vec<u64>,
    /// Sorted: the cuts at which a function starts.
    entries: Vec<u64>,
    /// Sorted: the target and source of each jump between regions that is not to an entry.
    crossings: Vec<(u64, u64)>,
}

impl Survey {
    pub fn of(elf: &Elf) -> Self {
        let symbols = elf.symbols();
        let sections = elf.code_ranges();
        let mut cuts: Vec<_> = sections.iter().flat_map(|code| [code.start, code.end]).collect();
        cuts.extend(symbols.iter().map(|symbol| symbol.addresses.start));
        sort(&mut cuts);

        let mut found = Findings::default();
        // Starting afresh at each symbol limits the harm that data among the code can do.
        for piece in cuts.windows(2) {
            if sections.iter().any(|code| code.contains(&piece[0])) {
                found.sweep(elf.bytes_in(piece[0]..piece[1]), piece[0]);
            }
        }
        let Findings { called: mut entries, called_slots, openings, jumps: mut crossings } = found;
        elf.for_each_import(|slot, import| {
            entries.extend(import.definition.filter(|_| called_slots.contains(&slot)));
        });
        sort(&mut entries);
        entries.retain(|entry| openings.binary_search(entry).is_ok());
        entries.extend(symbols.iter().filter(|s| !s.is_part).map(|s| s.addresses.start));
        entries.extend(elf.entry_point());
        sort(&mut entries);
        cuts.extend(&entries);
        sort(&mut cuts);

        let mut survey = Self { cuts, entries, crossings: Vec::new() };
        crossings.retain(|&(target, source)| {
            !survey.region(source).contains(&target) && !survey.is_entry(target)
        });
        crossings.sort_unstable();
        survey.crossings = crossings;
        survey
    }

    /// Empty outside the code.
    pub fn region(&self, address: u64) -> Range<u64> {
        let next = self.cuts.partition_point(|&cut| cut <= address);
        match (self.cuts[..next].last(), self.cuts.get(next)) {
            (Some(&start), Some(&end)) => start..end,
            _ => address..address,
        }
    }

    pub fn is_entry(&self, address: u64) -> bool {
        self.entries.binary_search(&address).is_ok()
    }

    /// Whether another region jumps to `address`.
    pub fn is_crossed_to(&self, address: u64) -> bool {
        self.crossings.binary_search_by_key(&address, |crossing| crossing.0).is_ok()
    }

    /// The jumps from other regions into that of `address`: first those that land at or before
    /// it, nearest first, and then those that land after it.
    pub fn ways_in(&self, address: u64) -> impl Iterator<Item = u64> {
        let region = self.region(address);
        let index = |address| self.crossings.partition_point(|crossing| crossing.0 < address);
        let inside = &self.crossings[index(region.start)..index(region.end)];
        let (before, after) = inside.split_at(inside.partition_point(|c| c.0 <= address));
        before.iter().rev().take(16).chain(after.iter().take(16)).map(|crossing| crossing.1)
    }
}

#[derive(Default)]
struct Findings {
    called: Vec<u64>,
    /// Rust calls even its own functions through the global offset table.
    called_slots: FxHashSet<u64>,
    /// Sorted: the instructions that the one before may not lead to, as at a function's start.
    openings: Vec<u64>,
    jumps: Vec<(u64, u64)>,
}

impl Findings {
    fn sweep(&mut self, bytes: &[u8], address: u64) {
        let mut decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
        let (mut instruction, mut is_opening) = (Instruction::default(), true);
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            if is_padding(&instruction) {
                is_opening = true;
                continue;
            }
            if is_opening {
                self.openings.push(instruction.ip());
            }
            let flow = Flow::of(&instruction);
            is_opening = !matches!(flow, Flow::Next | Flow::Branch(_));
            match flow {
                Flow::Call if instruction.is_call_near() => {
                    self.called.push(instruction.near_branch64());
                }
                Flow::Call if instruction.is_ip_rel_memory_operand() => {
                    self.called_slots.insert(instruction.ip_rel_memory_address());
                }
                Flow::Jump(target) | Flow::Branch(target) => {
                    self.jumps.push((target, instruction.ip()));
                }
                _ => {}
            }
        }
    }
}

fn sort(addresses: &mut Vec<u64>) {
    addresses.sort_unstable();
    addresses.dedup();
    addresses.shrink_to_fit();
}
