//! Weighing whether a block of code can start with a given stack.

use std::cmp::Reverse;

use iced_x86::Instruction;
use rustc_hash::FxHashMap;

use super::machine::State;
use crate::registers::Reg;
use crate::rule::Rule;

/// How many different stacks are remembered for the calls of a function, and for its switches.
const MAX_STATES: usize = 6;

/// One instruction that a walk has reached.
pub(super) struct Visit {
    pub end: u64,
    pub rule: Rule,
    shape: Shape,
}

impl Visit {
    pub fn new(end: u64, state: &State) -> Self {
        Self { end, rule: state.rule_since_entry(), shape: Shape::of(state) }
    }

    pub fn agrees_with(&self, state: &State) -> bool {
        let other = Shape::of(state);
        self.shape.cfa == other.cfa || other.depth.is_some() && self.shape.depth == other.depth
    }
}

#[derive(PartialEq, Eq)]
struct Shape {
    cfa: Option<(Reg, i64)>,
    depth: Option<i32>,
}

impl Shape {
    fn of(state: &State) -> Self {
        Self { cfa: state.cfa_register(), depth: state.depth() }
    }
}

/// A walk that may yet be thrown away.
#[derive(Default)]
pub(super) struct Trial {
    pub visits: FxHashMap<u64, Visit>,
    pub evidence: Evidence,
    pub calls: Vec<(Instruction, State)>,
    /// The states at computed jumps.
    pub switches: Vec<State>,
    /// The addresses behind instructions that do not go on.
    pub ends: Vec<u64>,
}

/// What speaks for and against the stack that a trial began with.
#[derive(Default)]
pub(super) struct Evidence {
    pub began_in_frame: bool,
    /// It returned, joined known code or took its frame down, with the right depth.
    pub confirmed: bool,
    /// It did so with the wrong depth, or ran into bytes that are no instruction.
    pub contradicted: bool,
    pub misaligned_call: bool,
    /// It made an aligned call, or dispatched from a frame that it had built itself.
    plausible: bool,
    /// It left the function with a frame still on the stack, or with a caller's register lost.
    careless: bool,
}

impl Evidence {
    pub const CONCLUSIVE: u8 = 3;

    /// `None` if the trial must not stand.
    pub fn strength(&self) -> Option<u8> {
        let is_doubtful = self.misaligned_call || self.careless;
        match (self.confirmed, is_doubtful) {
            _ if self.contradicted => None,
            (true, false) => Some(Self::CONCLUSIVE),
            (true, true) => Some(2),
            (false, false) => Some(self.plausible.into()),
            (false, true) => None,
        }
    }

    pub fn is_silent(&self) -> bool {
        self.strength() == Some(0)
    }

    pub fn note_call(&mut self, state: &State) {
        self.plausible |= state.is_aligned_for_call() != Some(false);
        self.misaligned_call |= state.is_aligned_for_call() == Some(false);
        self.careless |= state.has_lost_register();
    }

    pub fn note_return(&mut self, state: &State) {
        self.confirmed |= state.depth() == Some(0);
        self.contradicted |= state.depth().is_some_and(|depth| depth != 0);
        self.careless |= state.has_lost_register();
    }

    /// An epilogue may end in a jump to a function that is not known as one.
    pub fn note_jump(&mut self, state: &State) {
        self.confirmed |=
            self.began_in_frame && state.depth() == Some(0) && !state.has_lost_register();
    }

    /// A function may dispatch right after its prologue.
    pub fn note_computed_jump(&mut self, state: &State) {
        self.note_jump(state);
        self.plausible |=
            !self.began_in_frame && state.depth() != Some(0) && !state.has_lost_register();
    }

    /// Assembly code may jump to a function that never returns from any depth.
    pub fn note_tail_call(&mut self, state: &State) {
        self.confirmed |= state.depth() == Some(0);
        self.careless |= state.depth() != Some(0) || state.has_lost_register();
    }
}

impl State {
    pub fn is_aligned_for_call(&self) -> Option<bool> {
        self.depth().filter(|_| !self.is_first_frame).map(|depth| depth % 16 == 8)
    }
}

/// The stacks with which a function's unreached blocks can start.
#[derive(Default)]
pub(super) struct Function {
    /// For the cases of switches and the targets of computed gotos.
    at_switches: Vec<State>,
    /// For landing pads, with how many calls had each.
    at_calls: Vec<(State, u32)>,
}

impl Function {
    pub fn note_switch(&mut self, state: State) {
        // With no frame it is as good as a function's entry, which is always tried.
        let is_new = self.at_switches.iter().all(|known| Shape::of(known) != Shape::of(&state));
        if state.depth() != Some(0) && is_new && self.at_switches.len() < MAX_STATES {
            self.at_switches.push(state);
        }
    }

    pub fn note_call(&mut self, state: &State) {
        let shape = Shape::of(state);
        if let Some(known) = self.at_calls.iter_mut().find(|known| Shape::of(&known.0) == shape) {
            known.1 += 1;
        } else if self.at_calls.len() < MAX_STATES {
            self.at_calls.push((state.clone(), 1));
        }
        self.at_calls.sort_by_key(|known| Reverse(known.1));
    }

    /// How many of [`Self::inner_states`] come from switches.
    pub fn switches(&self) -> usize {
        self.at_switches.len()
    }

    /// The likeliest first.
    pub fn inner_states(&self) -> impl Iterator<Item = State> {
        self.at_switches.iter().chain(self.at_calls.iter().map(|known| &known.0)).cloned()
    }
}
