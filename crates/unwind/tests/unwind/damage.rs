//! Damaged files and stacks, depth, and code that is replaced.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use fastrand::Rng;
use object::{Object, ObjectSection};
use runahead_unwind::{
    AddressSpace, Code, CodeFile, End, Frame, FrameKind, MAX_FRAMES, Process, Registers, Unwinder,
};

use crate::build::{GCC, build};
use crate::tracee::Tracee;

/// A process stopped in a signal handler, with some words and its program's file replaced.
struct Patient {
    process: Process,
    registers: Registers,
    healthy: Vec<Frame>,
    image: Vec<u8>,
    program: Arc<CodeFile>,
    replacement: Option<Arc<CodeFile>>,
    words: HashMap<u64, u64>,
    generation: u64,
}

impl Patient {
    fn new(depth: usize) -> Self {
        let program = build(GCC, "deep.c", &format!("-DDEPTH={depth}"));
        let (tracee, _) = Tracee::start(&program);
        let registers = tracee.run_to_breakpoint().registers().unwrap();
        let mut process = Process::open(tracee.pid, CodeFile::new).unwrap();
        let healthy = Unwinder::new().unwind(&registers, &mut process).frames.to_vec();
        let image = fs::read(&program).unwrap();
        let Some(Code::File(program, _)) = process.code_at(registers.pc) else { panic!() };
        let (replacement, words, generation) = Default::default();
        Self { process, registers, healthy, image, program, replacement, words, generation }
    }

    fn replace_program(&mut self, file: CodeFile) {
        self.replacement = Some(Arc::new(file));
        self.generation += 1;
    }

    fn unwind(&mut self, unwinder: &mut Unwinder) -> (Vec<Frame>, End) {
        let stack = unwinder.unwind(&self.registers.clone(), self);
        (stack.frames.to_vec(), stack.end)
    }

    /// The image with a few bytes changed in one of `sections`, or else anywhere.
    fn damaged_image(&self, sections: &[&str], rng: &mut Rng) -> Vec<u8> {
        let file = object::read::elf::ElfFile64::<object::Endianness>::parse(&*self.image).unwrap();
        let section = rng.choice(sections).map(|name| file.section_by_name(name).unwrap());
        let whole = (0, self.image.len() as u64);
        let (start, size) = section.map_or(whole, |section| section.file_range().unwrap());
        let mut image = self.image.clone();
        for _ in 0..rng.u64(1..=(size / 32).max(2)) {
            let byte = [0, 0xff, 0x7f, 0x80, rng.u8(..), rng.u8(..)][rng.usize(..6)];
            image[rng.u64(start..start + size) as usize] = byte;
        }
        image
    }
}

impl AddressSpace for Patient {
    fn generation(&self) -> u64 {
        self.generation
    }

    fn read_word(&mut self, address: u64) -> Option<u64> {
        self.words.get(&address).copied().or_else(|| self.process.read_word(address))
    }

    fn code_at(&mut self, address: u64) -> Option<Code> {
        Some(match (self.process.code_at(address)?, &self.replacement) {
            (Code::File(file, offset), Some(other)) if Arc::ptr_eq(&file, &self.program) => {
                Code::File(other.clone(), offset)
            }
            (code, _) => code,
        })
    }
}

/// Seeds to try. `RUNAHEAD_FUZZ_ROUNDS` asks for a longer search.
fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    let rounds = std::env::var("RUNAHEAD_FUZZ_ROUNDS").map_or(1500, |text| text.parse().unwrap());
    (0..rounds).map(|seed| (seed, Rng::with_seed(seed)))
}

#[test]
fn corrupt_tables_give_the_true_stack_or_a_truncated_one() {
    let (mut patient, mut unwinder) = (Patient::new(5), Unwinder::new());
    let (mut rounds, mut misleading) = (0, 0);
    for (seed, mut rng) in seeds() {
        let image = patient.damaged_image(&[".eh_frame", ".eh_frame_hdr"], &mut rng);
        patient.replace_program(CodeFile::new(Arc::new(image)));
        let (frames, end) = patient.unwind(&mut unwinder);
        assert!(frames.len() < 100, "seed {seed}: {} frames, {end:?}", frames.len());
        rounds += 1;
        misleading += u32::from(end == End::FirstFrame && frames != patient.healthy);
    }
    // A changed offset can make another valid table, which leads to another true return address.
    assert!(misleading * 200 < rounds, "{misleading} of {rounds} stacks are complete but wrong");
}

#[test]
fn corrupt_code_and_headers_do_no_harm() {
    let (mut patient, mut unwinder) = (Patient::new(5), Unwinder::new());
    for (seed, mut rng) in seeds() {
        let sections: &[_] = if rng.bool() { &[".text", ".symtab", ".rela.plt"] } else { &[] };
        let mut image = patient.damaged_image(sections, &mut rng);
        if rng.u8(..8) == 0 {
            image.truncate(rng.usize(..image.len()));
        }
        let load = if rng.bool() { CodeFile::new } else { CodeFile::without_tables };
        patient.replace_program(load(Arc::new(image)));
        let (frames, end) = patient.unwind(&mut unwinder);
        assert!(frames.len() < 100, "seed {seed}: {} frames, {end:?}", frames.len());
        if let Some(Code::File(file, offset)) = patient.code_at(patient.registers.pc) {
            assert!(file.function_at(offset).is_none_or(|range| range.start <= offset));
            file.is_function_start(offset);
        }
    }
}

#[test]
fn a_smashed_stack_keeps_the_frames_below_the_damage() {
    let (mut patient, mut unwinder) = (Patient::new(5), Unwinder::new());
    let (bottom, top) = (patient.registers.general[4], patient.healthy.last().unwrap().slot);
    let healthy = patient.healthy.clone();
    for (seed, mut rng) in seeds() {
        let on_stack = |rng: &mut Rng| rng.u64(bottom..top) & !7;
        let start = rng.choice(&healthy).unwrap().slot - 8 * rng.u64(..8);
        let mut word = || match rng.u8(..4) {
            0 => on_stack(&mut rng),
            1 => rng.choice(&healthy).unwrap().return_address,
            2 => [0, u64::MAX, i64::MAX as u64][rng.usize(..3)],
            _ => rng.u64(..),
        };
        patient.words = (0..1 + seed % 24).map(|index| (start + 8 * index, word())).collect();
        let (frames, end) = patient.unwind(&mut unwinder);
        let intact = healthy.iter().take_while(|frame| frame.slot < start).count();
        assert!(frames.starts_with(&healthy[..intact]), "seed {seed}");
        assert!(frames.len() < 100, "seed {seed}: {} frames, {end:?}", frames.len());
    }
}

#[test]
fn a_return_address_must_follow_a_call() {
    let mut patient = Patient::new(5);
    let index = patient.healthy.len() - 5;
    let Frame { slot, return_address, .. } = patient.healthy[index];
    for word in [0, 0x4141_4141_4141_4141, slot, return_address - 1] {
        patient.words.insert(slot, word);
        let (frames, end) = patient.unwind(&mut Unwinder::new());
        assert_eq!((&frames[..], end), (&patient.healthy[..index], End::BadReturnAddress));
    }
}

#[test]
fn a_signal_frame_that_leads_to_itself_ends() {
    let mut patient = Patient::new(5);
    let signal = *patient.healthy.iter().find(|f| f.kind == FrameKind::Interrupted).unwrap();
    let Registers { pc, general } = patient.registers;
    patient.words = HashMap::from([(signal.slot, pc), (signal.slot - 8, general[4])]);
    assert_eq!(patient.unwind(&mut Unwinder::new()).1, End::Loop);
}

#[test]
fn deep_stacks_are_whole_up_to_the_limit() {
    let (frames, end) = Patient::new(50_000).unwind(&mut Unwinder::new());
    assert!(frames.len() > 50_000 && end == End::FirstFrame);
    let (frames, end) = Patient::new(MAX_FRAMES).unwind(&mut Unwinder::new());
    assert_eq!((frames.len(), end), (MAX_FRAMES, End::TooDeep));
}

#[test]
fn rules_and_failures_are_kept_until_the_code_changes() {
    let (mut patient, mut unwinder) = (Patient::new(5), Unwinder::new());
    let whole = patient.unwind(&mut unwinder);
    patient.replacement = Some(Arc::new(CodeFile::new(Arc::new([]))));
    assert_eq!(patient.unwind(&mut unwinder), whole);
    patient.generation += 1;
    assert_ne!(patient.unwind(&mut unwinder).1, End::FirstFrame);
    patient.replacement = None;
    assert_ne!(patient.unwind(&mut unwinder).1, End::FirstFrame);
    patient.generation += 1;
    assert_eq!(patient.unwind(&mut unwinder), whole);
}
