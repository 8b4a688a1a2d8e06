//! Runs the engine, with its real worker, on memory that the tests make up.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod against_the_cpu;
mod confinement;
mod ends;
mod native;

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use runahead_engine::{CpuState, End, Engine, Limits, PAGE_SIZE, Page, PageSource, Rights};

const CODE: u64 = 0x20_0000;
const DATA: u64 = 0x30_0000;
const UD2: [u8; 2] = [0x0f, 0x0b];

const READ_WRITE: Rights = Rights::READ.and_if(true, Rights::WRITE);
const READ_EXECUTE: Rights = Rights::READ.and_if(true, Rights::EXECUTE);

const LIMITS: Limits =
    Limits { steps: 1000, time: Duration::from_secs(60), spin: Duration::ZERO, assumes_time: true };

fn engine() -> Engine {
    Engine::start(Command::new(env!("CARGO_BIN_EXE_runahead-test-worker"))).unwrap()
}

/// What a burst did.
struct Outcome {
    end: End,
    steps: usize,
    state: Option<CpuState>,
}

fn run(engine: &mut Engine, state: &CpuState, memory: &mut impl PageSource) -> Option<Outcome> {
    engine.run(state, memory, LIMITS).unwrap();
    let trace = engine.trace(memory).unwrap()?;
    Some(Outcome { end: trace.end, steps: trace.steps.len(), state: trace.state.copied() })
}

/// A few pages.
#[derive(Default)]
struct Pages(HashMap<u64, (Page, Rights)>);

impl Pages {
    /// `code` at [`CODE`], followed by `ud2`, and an empty page at [`DATA`].
    fn with_code(code: &[u8]) -> Self {
        let mut pages = Self::default();
        pages.put(CODE, &[code, &UD2].concat(), READ_EXECUTE);
        pages.put(DATA, &[], READ_WRITE);
        pages
    }

    fn put(&mut self, address: u64, bytes: &[u8], rights: Rights) {
        let mut page = [0; PAGE_SIZE];
        page[..bytes.len()].copy_from_slice(bytes);
        self.0.insert(address, (page, rights));
    }
}

impl PageSource for Pages {
    fn fetch(&mut self, address: u64, page: &mut Page) -> Rights {
        let Some(&(bytes, rights)) = self.0.get(&address) else { return Rights::NONE };
        *page = bytes;
        rights
    }
}

/// At [`CODE`], with `rbx` at the start of [`DATA`] and `rsp` at its end.
fn start() -> CpuState {
    let mut state = CpuState { pc: CODE, ..CpuState::default() };
    (state.general[3], state.general[4]) = (DATA, DATA + PAGE_SIZE as u64);
    state
}
