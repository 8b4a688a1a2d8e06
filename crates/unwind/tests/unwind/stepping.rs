//! Steps through programs and unwinds at every instruction, with the tables and without them.

use std::collections::HashMap;
use std::path::Path;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use runahead_unwind::{AddressSpace, Code, CodeFile, FrameKind, Process, Registers, Unwinder};

use crate::build::{CLANG, GCC, build};
use crate::shadow::{Shadow, callers_of};
use crate::tracee::{Stop, Tracee};

/// `longjmp`, `swapcontext` and the like move a thread in several steps. For this many
/// instructions around the change of the stack pointer, it has no one true stack.
const SWITCH_STEPS: usize = 24;
/// Before that, libgcc spends up to this many on writing the handler's registers over saved ones.
const THROW_STEPS: usize = 400;

/// What became of the stacks of one method.
#[derive(Default)]
struct Verdict {
    /// Truncated, but right as far as they go.
    short: Vec<String>,
    wrong: Vec<String>,
}

#[derive(Default)]
struct Thread {
    shadow: Shadow,
    /// The last instruction, and the stack pointer before it.
    last: Option<(Instruction, u64)>,
    enters_handler: bool,
    steps: usize,
    switches: Vec<usize>,
    /// The step, the method, whether the stack was only short, and a description.
    faults: Vec<(usize, usize, bool, String)>,
}

impl Thread {
    /// Brings the shadow stack up to date after a step.
    fn arrive(&mut self, sp: u64, process: &mut Process) {
        let Some((last, old_sp)) = self.last else { return };
        if self.enters_handler {
            let trampoline = (process.read_word(sp).unwrap(), FrameKind::SignalReturn);
            self.shadow.push(old_sp, sp, &[trampoline, (last.ip(), FrameKind::Interrupted)]);
            // The handler's return leaves the thread one word higher, on its way back.
            return self.shadow.push(old_sp, sp + 8, &[(last.ip(), FrameKind::Interrupted)]);
        }
        if last.mnemonic() == Mnemonic::Call {
            return self.shadow.push(old_sp, sp, &[(last.next_ip(), FrameKind::Call)]);
        }
        let has_left = self.shadow.release(sp) || sp.abs_diff(old_sp) > 2 << 20;
        if last.mnemonic() == Mnemonic::Syscall && sp != old_sp {
            self.shadow.release(old_sp + 8);
        } else if has_left && last.mnemonic() != Mnemonic::Ret {
            self.switches.push(self.steps);
        }
    }
}

struct Run {
    /// With the tables, then without them.
    methods: [(Process, Unwinder); 2],
    threads: HashMap<i32, Thread>,
    kinds: Vec<FrameKind>,
}

impl Run {
    fn check(&mut self, stop: Stop, registers: &Registers) -> i32 {
        let (thread, sp) = (self.threads.entry(stop.thread).or_default(), registers.general[4]);
        let signal =
            if matches!(stop.signal, libc::SIGTRAP | libc::SIGSTOP) { 0 } else { stop.signal };
        if signal == 0 {
            thread.arrive(sp, &mut self.methods[0].0);
        }
        let made_system_call = thread.last.is_some_and(|l| l.0.mnemonic() == Mnemonic::Syscall);
        let expected = thread.shadow.callers(sp);
        for (method, (process, unwinder)) in self.methods.iter_mut().enumerate() {
            if made_system_call && process.refresh().is_err() {
                return 0;
            }
            let stack = unwinder.unwind(registers, process);
            let found = callers_of(stack.frames);
            for frame in stack.frames {
                if !self.kinds.contains(&frame.kind) {
                    self.kinds.push(frame.kind);
                }
            }
            if found != expected || !stack.is_complete() {
                let is_short = !stack.is_complete() && expected.starts_with(&found);
                let mut place = |address| match process.code_at(address) {
                    Some(Code::File(_, offset)) => format!("{address:x} (offset {:x})", offset.0),
                    _ => format!("{address:x}"),
                };
                let right = found.iter().zip(&expected).take_while(|(a, b)| a == b).count();
                let last = found[..right].last().map_or(registers.pc, |frame| frame.0);
                let (found, expected, end) = (found.len(), expected.len(), stack.end);
                let text = format!("after {}: {found} of {expected} frames, {end:?}", place(last));
                thread.faults.push((thread.steps, method, is_short, text));
            }
        }
        let mut bytes = [0; 15];
        // A thread whose program is being torn down has no memory left.
        if self.methods[0].0.read(registers.pc, &mut bytes).is_err() {
            thread.faults.retain(|fault| fault.0 != thread.steps);
        }
        let next = Decoder::with_ip(64, &bytes, registers.pc, DecoderOptions::NONE).decode();
        (thread.last, thread.enters_handler) = (Some((next, sp)), signal != 0);
        thread.steps += 1;
        signal
    }
}

/// Checks every stack from `stop` to the program's end, and returns the kinds of frame met.
#[track_caller]
fn check_from(tracee: &Tracee, stop: Stop, steps_before_switch: usize) -> Vec<FrameKind> {
    let open = |load| (Process::open(tracee.pid, load).unwrap(), Unwinder::new());
    let mut methods = [open(CodeFile::new), open(CodeFile::without_tables)];
    let (process, unwinder) = &mut methods[0];
    let shadow = Shadow::with(unwinder.unwind(&stop.registers().unwrap(), process).frames);
    let threads = HashMap::from([(stop.thread, Thread { shadow, ..Thread::default() })]);
    let mut run = Run { methods, threads, kinds: Vec::new() };
    for stop in std::iter::once(stop).chain(std::iter::from_fn(|| tracee.next_stop())) {
        let registers = stop.registers().filter(|_| !stop.is_event);
        stop.step(registers.map_or(0, |registers| run.check(stop, &registers)));
    }

    let steps: usize = run.threads.values().map(|thread| thread.steps).sum();
    let mut verdicts = [Verdict::default(), Verdict::default()];
    for Thread { faults, switches, .. } in run.threads.into_values() {
        for (step, method, is_short, text) in faults {
            if !switches
                .iter()
                .any(|&at| at <= step + steps_before_switch && step <= at + SWITCH_STEPS)
            {
                let Verdict { short, wrong } = &mut verdicts[method];
                if is_short { short } else { wrong }.push(text);
            }
        }
    }
    let mut report = String::new();
    for (Verdict { short, wrong }, method) in verdicts.iter_mut().zip(["tables", "walk"]) {
        for (faults, what, allowed) in [(short, "short", steps / 200), (wrong, "wrong", 0)] {
            if faults.len() > allowed {
                report += &format!("{method}: {} of {steps} stacks are {what}\n", faults.len());
                faults.dedup();
                faults.iter().take(12).for_each(|fault| report += &format!("  {fault}\n"));
            }
        }
    }
    assert!(steps > 500 && report.is_empty(), "{steps} steps\n{report}");
    run.kinds
}

/// Each program has a breakpoint at the start of `main`.
#[track_caller]
fn check(program: &Path) -> Vec<FrameKind> {
    let (tracee, _) = Tracee::start(program);
    check_from(&tracee, tracee.run_to_breakpoint(), SWITCH_STEPS)
}

#[track_caller]
fn check_throwing(program: &Path) {
    let (tracee, _) = Tracee::start(program);
    check_from(&tracee, tracee.run_to_breakpoint(), THROW_STEPS);
}

const NO_TABLES: &str = "-fno-asynchronous-unwind-tables -fno-unwind-tables -s";

#[test]
fn awkward_frames_from_gcc() {
    check(&build(GCC, "frames.c", "-fstack-clash-protection -fstack-protector-strong"));
}

#[test]
fn awkward_frames_from_clang() {
    check(&build(CLANG, "frames.c", "-fstack-clash-protection -fuse-ld=lld"));
}

#[test]
fn awkward_frames_with_neither_tables_nor_symbols() {
    check(&build(GCC, "frames.c", &format!("{NO_TABLES} -Os -fcf-protection -Wl,-z,ibtplt")));
    check(&build(CLANG, "frames.c", &format!("{NO_TABLES} -fno-pic -static")));
}

#[test]
fn the_dynamic_linker_from_its_first_instruction() {
    let program = build(GCC, "clock.c", "");
    let (tracee, stop) = Tracee::start(&program);
    check_from(&tracee, stop, 0);
}

#[test]
fn assembly_without_tables() {
    check(&build(GCC, "assembly.c", ""));
    check(&build(GCC, "assembly.c", "-s"));
}

#[test]
fn generated_code_that_changes() {
    check(&build(GCC, "generated.c", ""));
}

#[test]
fn nested_signals_on_any_stack() {
    let kinds = check(&build(GCC, "signals.c", ""));
    assert!(kinds.contains(&FrameKind::SignalReturn) && kinds.contains(&FrameKind::Interrupted));
}

#[test]
fn threads() {
    check(&build(GCC, "threads.c", "-pthread"));
}

#[test]
fn openmp_workers() {
    check(&build(GCC, "openmp.c", "-fopenmp -Wl,-z,now"));
}

#[test]
fn coroutines() {
    assert!(check(&build(GCC, "coroutines.c", "")).contains(&FrameKind::CoroutineExit));
}

#[test]
fn exceptions_and_longjmp() {
    check_throwing(&build("g++", "leaving.cpp", ""));
}

#[test]
fn rust_with_a_panic() {
    check_throwing(&build("rustc", "panic.rs", "-Cstrip=symbols"));
}
