//! The code cache: decodes blocks of guest code, has them translated, and links them.
//!
//! A block runs on through a few conditional jumps. Each way out of it is a segment, which is
//! logged when it is taken.

mod assemble;
mod block;
mod classify;

use std::sync::atomic::Ordering::Relaxed;

use iced_x86::{
    Decoder, DecoderError, DecoderOptions, Encoder, Instruction, InstructionInfoFactory,
};
use rustc_hash::FxHashMap;

use super::arena::{self, Arena, CODE_SIZE, at, reason};
use super::emulate;
use super::memory::{Access, Memory};
use crate::channel::{Channel, MAX_SEGMENTS};
use crate::{End, Segment};
use assemble::{Assembler, Patch};
use block::{Aside, Decoded};
use classify::Kind;

const MAX_INSTRUCTIONS: usize = 64;
/// Code after a conditional jump may never run, and translating it would then be wasted.
const MAX_CONDITIONAL_JUMPS: usize = 4;
const MAX_INSTRUCTION_BYTES: usize = 15;
const MAX_GUEST_BYTES: usize = 320;
/// More than the translation of any block takes.
const MAX_HOST_BYTES: usize = 512 * MAX_INSTRUCTIONS;

/// A place where translated code stops to ask for help.
pub enum Site {
    Miss { access: Access, resume: u32 },
    Emulated { instruction: Box<Instruction>, kind: emulate::Kind, resume: u32 },
}

/// Routines at the start of the cache, which all blocks share.
struct Stubs {
    leave: u32,
    unlinked: u32,
    end: usize,
}

/// What the emitter of a block adds to.
struct Tables<'a> {
    channel: &'a Channel,
    stubs: Stubs,
    blocks: FxHashMap<u64, u32>,
    sites: Vec<Site>,
    /// For each segment with a fixed target, that address and the jump to its block.
    exits: Vec<Option<(u64, Patch)>>,
    asides: Vec<Aside>,
    encoder: Encoder,
    encoded: Vec<u8>,
}

impl Tables<'_> {
    fn next_site(&self) -> u32 {
        reason::FIRST_SITE + self.sites.len() as u32
    }

    fn add_segment(&mut self, segment: Segment, link: Option<(u64, Patch)>) {
        let shared = &self.channel.segments[self.exits.len()];
        shared.iter().zip(segment.pack()).for_each(|(word, value)| word.store(value, Relaxed));
        self.exits.push(link);
    }

    fn encode(&mut self, instruction: &Instruction) -> Option<&[u8]> {
        self.encoded.clear();
        self.encoder.set_buffer(std::mem::take(&mut self.encoded));
        let result = self.encoder.encode(instruction, 0);
        self.encoded = self.encoder.take_buffer();
        result.ok().map(|_| &*self.encoded)
    }
}

pub struct Translator<'a> {
    tables: Tables<'a>,
    length: usize,
    decoded: Vec<Decoded>,
    factory: InstructionInfoFactory,
}

impl<'a> Translator<'a> {
    pub fn new(channel: &'a Channel, arena: &mut Arena) -> Self {
        let mut out = Assembler { code: &mut arena.code.0, length: 0 };
        // Empty entries of the jump table lead to offset 0.
        let first = out.jump(0);
        let leave = out.here();
        out.jump_far(arena::leave_address());
        out.aim(first, out.here());
        out.stop(reason::INDIRECT, leave);
        let unlinked = out.here();
        out.stop(reason::UNLINKED, leave);
        let mut tables = Tables {
            channel,
            stubs: Stubs { leave, unlinked, end: out.length },
            blocks: FxHashMap::default(),
            sites: Vec::new(),
            exits: Vec::new(),
            asides: Vec::new(),
            encoder: Encoder::new(64),
            encoded: Vec::new(),
        };
        // The library builds its tables on first use, which should not be while a thread waits.
        tables.encode(&Decoder::new(64, &[0x90], DecoderOptions::NONE).decode());
        Self {
            tables,
            length: out.length,
            decoded: Vec::new(),
            factory: InstructionInfoFactory::new(),
        }
    }

    pub fn forget(&mut self, arena: &mut Arena) {
        self.tables.blocks.drain().for_each(|(pc, _)| arena.jump_table[usize::from(pc as u16)] = 0);
        self.tables.sites.clear();
        self.tables.exits.clear();
        self.length = self.tables.stubs.end;
    }

    pub fn segment_count(&self) -> usize {
        self.tables.exits.len()
    }

    pub fn site(&self, reason: u32) -> &Site {
        &self.tables.sites[(reason - reason::FIRST_SITE) as usize]
    }

    /// Where a segment leads, unless that is computed.
    pub fn target(&self, segment: u32) -> Option<u64> {
        self.tables.exits[segment as usize].map(|link| link.0)
    }

    /// Makes a segment jump straight to the block of its target.
    pub fn link(&mut self, arena: &mut Arena, segment: u32, block: u32) {
        if let Some((_, patch)) = self.tables.exits[segment as usize] {
            Assembler { code: &mut arena.code.0, length: self.length }.aim(patch, block);
        }
    }

    /// Lets computed jumps to `pc` find its block.
    pub fn add_jump_target(&mut self, arena: &mut Arena, pc: u64, block: u32) -> Result<(), End> {
        self.check_room()?;
        let entry = &mut arena.jump_table[usize::from(pc as u16)];
        let otherwise = at::CODE + std::mem::replace(entry, self.length as u32);
        let mut out = Assembler { code: &mut arena.code.0, length: self.length };
        out.check_target(pc, block, otherwise);
        self.length = out.length;
        Ok(())
    }

    /// The translation of the code at `pc`, or why a burst ends there.
    pub fn block(
        &mut self,
        arena: &mut Arena,
        memory: &mut Memory<'_>,
        pc: u64,
    ) -> Result<u32, End> {
        if let Some(&block) = self.tables.blocks.get(&pc) {
            return Ok(block);
        }
        self.check_room()?;
        let mut bytes = [0; MAX_GUEST_BYTES];
        let mut length = memory.read_code(arena, pc, &mut bytes)?;
        if length < MAX_INSTRUCTION_BYTES {
            // The first instruction may span two pages.
            let next = pc.wrapping_add(length as u64);
            match memory.read_code(arena, next, &mut bytes[length..]) {
                Ok(more) => length += more,
                Err(End::Memory) => {}
                Err(end) => return Err(end),
            }
        }
        self.decode(&bytes[..length], pc)?;
        let out = Assembler { code: &mut arena.code.0, length: self.length };
        let block = out.here();
        self.length = block::emit(out, &mut self.tables, &mut self.decoded).ok_or(End::Unlisted)?;
        self.tables.blocks.insert(pc, block);
        Ok(block)
    }

    fn check_room(&self) -> Result<(), End> {
        let has_room = self.length + MAX_HOST_BYTES <= CODE_SIZE
            && self.segment_count() + MAX_CONDITIONAL_JUMPS < MAX_SEGMENTS;
        if has_room { Ok(()) } else { Err(End::CacheFull) }
    }

    /// Decodes as much as makes one block, which is at least one instruction.
    fn decode(&mut self, bytes: &[u8], pc: u64) -> Result<(), End> {
        self.decoded.clear();
        // Vendors differ on branches with a size prefix. Read this way, those are not on the list.
        let mut decoder = Decoder::with_ip(64, bytes, pc, DecoderOptions::AMD);
        let mut jumps = 0;
        while self.decoded.len() < MAX_INSTRUCTIONS && jumps < MAX_CONDITIONAL_JUMPS {
            let instruction = decoder.decode();
            let kind = match decoder.last_error() {
                DecoderError::NoMoreBytes => Err(End::Memory),
                // It may belong to an extension that the decoder does not know.
                DecoderError::InvalidInstruction => Err(End::Unlisted),
                _ => classify::classify(&instruction, &mut self.factory),
            };
            let kind = match kind {
                Ok(kind) => kind,
                Err(end) if self.decoded.is_empty() => return Err(end),
                Err(_) => break,
            };
            self.decoded.push(Decoded::new(instruction, kind));
            match kind {
                Kind::Jump | Kind::Call | Kind::Return => break,
                Kind::ConditionalJump => jumps += 1,
                _ => {}
            }
        }
        Ok(())
    }
}
