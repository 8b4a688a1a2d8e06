//! Unwinding alone, on copies of real stacks, beside framehop.

use std::fs;
use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, Module, Unwinder as _};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSegment};
use runahead_timing::{median, shuffled};
use runahead_unwind::{Process, Unwinder};

use super::percent;
use super::snapshots::{self, Replay, Samples, Snapshot};
use crate::Bench;
use crate::corpus::Input;
use crate::table::Table;

/// Unwinds a snapshot, and tells whether the callers are the right ones.
type Method<'a> = Box<dyn FnMut(&Snapshot) -> bool + 'a>;

pub fn run(bench: &Bench) -> Result<()> {
    let mut table = Table::new(
        "Unwinding copies of real stacks, in nanoseconds a frame",
        ["Program", "Method", "Same as tables", "Warm", "Repeated", "First pass", "Longest stack"],
    );
    for program in &bench.programs {
        let Samples { snapshots, views: [with_tables, without], maps } =
            snapshots::take(&mut program.command(program.baseline()?, Input::Train))?;
        let mut methods = vec![("tables", ours(with_tables)), ("walk", ours(without))];
        if bench.peers {
            methods.push(("framehop", framehop(&maps)?));
        }
        let mut passes: Vec<_> = methods.iter().map(|_| Vec::new()).collect();
        for _ in 0..=bench.rounds(11) {
            for index in shuffled(methods.len()) {
                let pass = snapshots.iter().map(|snapshot| time(&mut methods[index].1, snapshot));
                passes[index].push(pass.collect::<Vec<_>>());
            }
        }
        let frames = snapshots.iter().map(|snapshot| snapshot.callers.len() as f64).sum::<f64>();
        for ((name, _), passes) in methods.iter().zip(&passes) {
            let per_frame = |passes: &[Vec<Trial>], turn: usize| {
                let times = |stack| passes.iter().map(move |pass: &Vec<Trial>| &pass[stack]);
                let typical =
                    |stack| median(&Vec::from_iter(times(stack).map(|t: &Trial| t.times[turn])));
                format!("{:.1}", (0..snapshots.len()).map(typical).sum::<f64>() / frames)
            };
            let same = passes[0].iter().filter(|trial| trial.is_right).count();
            let longest = passes[0].iter().map(|trial| trial.times[0]).fold(0.0, f64::max);
            table.row([
                program.name.clone(),
                name.to_string(),
                percent(same as f64, snapshots.len() as f64, 2),
                per_frame(&passes[1..], 0),
                per_frame(&passes[1..], 1),
                per_frame(&passes[..1], 0),
                format!("{:.2} ms", longest / 1e6),
            ]);
        }
    }
    table.print();
    Ok(())
}

struct Trial {
    is_right: bool,
    /// Nanoseconds to unwind the stack, and then to do so again.
    times: [f64; 2],
}

fn time(method: &mut Method, snapshot: &Snapshot) -> Trial {
    snapshot.fetch();
    let mut is_right = true;
    let times = [(); 2].map(|()| {
        let start = Instant::now();
        is_right &= method(black_box(snapshot));
        start.elapsed().as_nanos() as f64
    });
    Trial { is_right, times }
}

fn ours<'a>(mut process: Process) -> Method<'a> {
    let mut unwinder = Unwinder::new();
    Box::new(move |snapshot| {
        let stack = unwinder.unwind(&snapshot.registers, &mut Replay(snapshot, &mut process));
        stack.frames.iter().map(|frame| &frame.return_address).eq(&snapshot.callers)
    })
}

fn framehop<'a>(maps: &str) -> Result<Method<'a>> {
    let mut unwinder = UnwinderX86_64::<Vec<u8>>::new();
    for line in maps.lines().filter(|line| line.contains(" 00000000 ")) {
        let Some(path) = line.find('/').map(|start| &line[start..]) else { continue };
        let start = u64::from_str_radix(line.split('-').next().context("no address")?, 16)?;
        let data = fs::read(path)?;
        let Ok(file) = ElfFile64::<object::Endianness>::parse(&*data) else { continue };
        let base_svma = file.segments().map(|segment| segment.address()).min().unwrap_or(0);
        let end = file.segments().map(|s| s.address() + s.size()).max().unwrap_or(0);
        let span = |name| file.section_by_name(name).map(|s| s.address()..s.address() + s.size());
        let bytes = |name| Some(file.section_by_name(name)?.data().ok()?.to_vec());
        let sections = ExplicitModuleSectionInfo {
            base_svma,
            text_svma: span(".text"),
            eh_frame_svma: span(".eh_frame"),
            eh_frame: bytes(".eh_frame"),
            eh_frame_hdr_svma: span(".eh_frame_hdr"),
            eh_frame_hdr: bytes(".eh_frame_hdr"),
            ..Default::default()
        };
        let addresses = start..start + (end - base_svma);
        unwinder.add_module(Module::new(path.to_owned(), addresses, start, sections));
    }
    let (mut cache, mut callers) = (CacheX86_64::new(), Vec::new());
    Ok(Box::new(move |snapshot| {
        let (pc, general) = (snapshot.registers.pc, &snapshot.registers.general);
        let registers = UnwindRegsX86_64::new(pc, general[4], general[5]);
        let mut read = |address| snapshot.word(address).ok_or(());
        let mut frames = unwinder.iter_frames(pc, registers, &mut cache, &mut read);
        callers.clear();
        while let Ok(Some(frame)) = frames.next() {
            callers.push(frame.address());
        }
        callers.get(1..).is_some_and(|callers| callers.iter().eq(&snapshot.callers))
    }))
}
