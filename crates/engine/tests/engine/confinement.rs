//! Guest code reaches neither the kernel nor the worker's own memory.

use runahead_engine::{CpuState, End, Error, Page, PageSource, Rights};
use rustix::process::{Pid, Signal, kill_process};

use crate::{CODE, LIMITS, Pages, READ_EXECUTE, READ_WRITE, engine, run, start};

/// Where the worker keeps its context, TLB and translations.
const ARENA: std::ops::Range<u64> = 0x7000_0000..0x7010_0000;

#[test]
fn the_worker_has_no_rights_and_no_descriptors() {
    let mut engine = engine();
    run(&mut engine, &start(), &mut Pages::with_code(&[])).unwrap();
    let folder = format!("/proc/{}", engine.worker_id());
    let status = std::fs::read_to_string(format!("{folder}/status")).unwrap();
    for line in
        ["Seccomp:\t2", "NoNewPrivs:\t1", "CapEff:\t0000000000000000", "CapPrm:\t0000000000000000"]
    {
        assert!(status.contains(line), "no {line:?} in {status}");
    }
    assert!(!status.contains("Uid:\t0\t"), "{status}");
    // Only root may look into an undumpable process.
    match std::fs::read_dir(format!("{folder}/fd")) {
        Ok(descriptors) => assert_eq!(descriptors.count(), 0),
        Err(error) => assert_eq!(error.kind(), std::io::ErrorKind::PermissionDenied),
    }
}

#[test]
fn no_way_into_the_kernel_is_translated() {
    let mut engine = engine();
    // syscall, sysenter and int 0x80, each set up to end the process.
    for code in [[0x0f, 0x05], [0x0f, 0x34], [0xcd, 0x80]] {
        let mut state = start();
        state.general[0] = libc::SYS_exit_group as u64;
        engine.forget();
        let outcome = run(&mut engine, &state, &mut Pages::with_code(&code)).unwrap();
        assert_eq!((outcome.end, outcome.steps), (End::SystemCall, 0));
    }
}

#[test]
fn the_addresses_of_the_workers_own_memory_lead_to_the_guests() {
    let mut engine = engine();
    // xchg rax, [rbx]
    let mut pages = Pages::with_code(&[0x48, 0x87, 0x03]);
    let mut state = start();
    (state.general[0], state.general[3]) = (7, ARENA.start);
    assert_eq!(run(&mut engine, &state, &mut pages).unwrap().end, End::Memory);
    pages.put(ARENA.start, &[42], READ_WRITE);
    assert_eq!(run(&mut engine, &state, &mut pages).unwrap().state.unwrap().general[0], 42);
    assert_eq!(engine.page(ARENA.start).unwrap()[0], 7);
    assert_eq!(pages.0[&ARENA.start].0[0], 42);
}

#[test]
fn a_killed_worker_is_an_error() {
    let mut engine = engine();
    kill_process(Pid::from_raw(engine.worker_id() as i32).unwrap(), Signal::KILL).unwrap();
    assert!(matches!(engine.run(&start(), &mut Pages::with_code(&[]), LIMITS), Err(Error::Lost)));
}

/// Every page exists, and holds bytes that follow from its address and a seed.
struct Noise(u64);

impl PageSource for Noise {
    fn fetch(&mut self, address: u64, page: &mut Page) -> Rights {
        fastrand::Rng::with_seed(address ^ self.0).fill(page);
        if address >> 20 == CODE >> 20 { READ_EXECUTE } else { READ_WRITE }
    }
}

/// An access that escaped translation would fault outside the worker's pages or damage its own
/// state, since the registers point there. The worker would then be lost, or count wrongly.
#[test]
fn random_bytes_neither_crash_nor_corrupt_the_worker() {
    let (mut engine, mut random) = (engine(), fastrand::Rng::with_seed(3));
    let mut steps = 0;
    for seed in 0..200 {
        engine.forget();
        for _ in 0..50 {
            let mut state =
                CpuState { pc: CODE + random.u64(..0x8000), flags: random.u64(..), ..start() };
            state.general.fill_with(|| {
                if random.u8(..4) == 0 { random.u64(..300) } else { random.u64(ARENA) }
            });
            (state.fs_base, state.gs_base) = (random.u64(..), random.u64(..64));
            steps += run(&mut engine, &state, &mut Noise(seed)).unwrap().steps;
        }
        engine.forget();
        // inc qword [rbx]; mov rax, [rbx]; jmp back
        let counting = [0x48, 0xff, 0x03, 0x48, 0x8b, 0x03, 0xeb, 0xf8];
        let outcome = run(&mut engine, &start(), &mut Pages::with_code(&counting)).unwrap();
        assert_eq!(outcome.state.unwrap().general[0], 1000, "after seed {seed}");
    }
    assert!(steps > 10_000, "only {steps} steps ran");
}
