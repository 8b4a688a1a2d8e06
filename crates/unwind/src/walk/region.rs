//! The walk from a function's entry, which rebuilds its unwind table.
//!
//! Control flow reaches most code. The rest follows a call, or is entered through a jump table, by
//! an exception, or as a function that nothing calls directly. Each such block is tried with the
//! stacks that it could start with. A trial stands if its returns find the return address on top,
//! its jumps agree with the code that they join, and its calls are aligned as the ABI demands.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use iced_x86::{Instruction, InstructionInfoFactory};
use rustc_hash::FxHashMap;

use super::callees::Callees;
use super::entry;
use super::machine::State;
use super::survey::Survey;
use super::trial::{Evidence, Function, Trial, Visit};
use crate::elf::Elf;
use crate::instruction::{Flow, is_padding};
use crate::rule::Rule;

/// Instructions run for one region, failed trials included.
const MAX_STEPS: usize = 1 << 20;

/// Compilers align functions so, unless they optimize for size.
const FUNCTION_ALIGNMENT: u64 = 16;

/// Stands for the function around code that belongs to another region. It has no inner states.
const FOREIGN: usize = 0;
/// The function at the start of the region.
const FIRST: usize = 1;

/// Rules by address, sorted. They cover a region and the parts of other regions that it jumps to.
pub(super) struct Rows(Vec<(Range<u64>, Rule)>);

impl Rows {
    pub fn find(&self, address: u64) -> Option<&Rule> {
        let (range, rule) =
            self.0[..self.0.partition_point(|row| row.0.start <= address)].last()?;
        range.contains(&address).then_some(rule)
    }
}

pub(super) struct RegionWalk<'a> {
    elf: &'a Elf,
    survey: &'a Survey,
    callees: &'a mut Callees,
    home: Range<u64>,
    info: InstructionInfoFactory,
    steps: usize,
    visits: FxHashMap<u64, Visit>,
    functions: Vec<Function>,
    /// Calls to go on from, by depth and address. The shallowest come first, because the
    /// arguments pushed for a call that never returns are never popped.
    calls: BTreeMap<(i32, u64), (usize, State)>,
    /// Where known code stops, with the function that it is in.
    ends: BTreeSet<(u64, usize)>,
    /// Blocks for which no trial found anything to go by.
    undecided: BTreeSet<(u64, usize)>,
}

impl<'a> RegionWalk<'a> {
    pub fn run(
        elf: &'a Elf,
        survey: &'a Survey,
        callees: &'a mut Callees,
        home: Range<u64>,
    ) -> Rows {
        let mut walk = Self {
            elf,
            survey,
            callees,
            home: home.clone(),
            info: InstructionInfoFactory::new(),
            steps: 0,
            visits: FxHashMap::default(),
            functions: vec![Function::default(), Function::default()],
            calls: BTreeMap::new(),
            ends: BTreeSet::new(),
            undecided: BTreeSet::new(),
        };
        if survey.is_entry(home.start) {
            let trial = walk.try_block(home.start, entry::state_at(elf, home.start), false);
            walk.accept(trial, FIRST);
        } else if elf.symbol_at(home.start).is_none() {
            walk.fill_gap(home.start, FOREIGN, false);
        }
        while walk.steps < MAX_STEPS {
            if let Some(((_, address), (function, state))) = walk.calls.pop_first() {
                walk.go_on_after_call(address, function, state);
            } else if let Some((address, function)) = walk.ends.pop_first() {
                walk.look_behind(address, function);
            } else if let Some((address, function)) = walk.undecided.pop_first() {
                walk.fill_gap(address, function, true);
            } else {
                break;
            }
        }
        walk.into_rows()
    }

    fn go_on_after_call(&mut self, address: u64, function: usize, state: State) {
        if self.is_unclaimed(address) {
            let was_aligned = state.is_aligned_for_call();
            // A function that realigns its stack hides from the test of alignment below.
            let is_next_function =
                state.depth() != Some(0) && entry::sets_frame_pointer(self.elf, address);
            let trial = self.try_block(address, state, true);
            // GCC leaves the stack unaligned for callees that it knows not to mind.
            let has_slipped = was_aligned == Some(true) && trial.evidence.misaligned_call;
            if is_next_function
                || trial.evidence.contradicted
                || has_slipped && !trial.evidence.confirmed
            {
                self.ends.insert((address, function));
            } else {
                self.accept(trial, function);
            }
        }
    }

    fn is_unclaimed(&self, address: u64) -> bool {
        !self.visits.contains_key(&address) && self.survey.region(address).start != address
    }

    /// Looks at what follows known code that does not lead there.
    fn look_behind(&mut self, end: u64, function: usize) {
        let mut address = end;
        while self.is_unclaimed(address) {
            let instruction = self.decode(address);
            if !is_padding(&instruction) {
                // What another region jumps to is a part of a function there, or is tail-called.
                let function = if self.survey.is_crossed_to(address) { FOREIGN } else { function };
                if function != FOREIGN
                    || self.home.contains(&address) && self.elf.symbol_at(address).is_none()
                {
                    self.fill_gap(address, function, false);
                }
                return;
            }
            address = instruction.next_ip();
        }
    }

    fn fill_gap(&mut self, address: u64, function: usize, is_last_chance: bool) {
        if self.visits.contains_key(&address) {
            return;
        }
        let is_in_symbol = self.elf.symbol_at(address).is_some();
        let mut starts: Vec<_> = self.functions[function].inner_states().map(Some).collect();

        let entry_rank =
            if self.looks_like_entry(address) && self.elf.calls_ending(address).next().is_none() {
                self.functions[function].switches()
            } else {
                starts.len()
            };
        starts.insert(entry_rank, None);

        let mut best: Option<(Trial, bool)> = None;
        for start in starts {
            let is_new_function = start.is_none();
            let state = start.unwrap_or_else(|| entry::state_at(self.elf, address));
            let trial = self.try_block(address, state, true);
            let strength = trial.evidence.strength();
            if strength > best.as_ref().and_then(|best| best.0.evidence.strength()) {
                best = Some((trial, is_new_function));
            }
            if strength == Some(Evidence::CONCLUSIVE) {
                break;
            }
        }
        match best {
            Some((trial, _)) if trial.evidence.is_silent() && !is_last_chance => {
                self.undecided.extend((function != FOREIGN).then_some((address, function)));
            }
            Some((trial, true)) if !is_in_symbol => {
                self.functions.push(Function::default());
                return self.accept(trial, self.functions.len() - 1);
            }
            Some((trial, _)) => return self.accept(trial, function),
            None => {}
        }
        self.skip_block(address, function);
    }

    fn looks_like_entry(&self, address: u64) -> bool {
        address.is_multiple_of(FUNCTION_ALIGNMENT) && self.elf.symbol_at(address).is_none()
    }

    fn skip_block(&mut self, mut address: u64, function: usize) {
        while self.is_unclaimed(address) || address == self.home.start {
            let instruction = self.decode(address);
            address = instruction.next_ip();
            if !matches!(Flow::of(&instruction), Flow::Next | Flow::Branch(_)) {
                self.ends.insert((address, function));
                return;
            }
        }
    }

    fn decode(&mut self, address: u64) -> Instruction {
        self.steps += 1;
        if self.steps < MAX_STEPS { self.elf.decode(address) } else { Instruction::default() }
    }

    /// Follows every path from `start` as far as its first call.
    fn try_block(&mut self, start: u64, state: State, stop_if_wrong: bool) -> Trial {
        let mut trial = Trial::default();
        trial.evidence.began_in_frame = state.depth() != Some(0);
        let mut paths = vec![(start, state)];
        while let Some((address, state)) = paths.pop() {
            if stop_if_wrong && trial.evidence.contradicted {
                break;
            }
            self.follow(address, state, &mut trial, &mut paths);
        }
        trial
    }

    fn follow(
        &mut self,
        mut address: u64,
        mut state: State,
        trial: &mut Trial,
        paths: &mut Vec<(u64, State)>,
    ) {
        let end = self.survey.region(address).end;
        // Padding says nothing: it may lie between a call that never returns and unrelated code.
        let mut has_run = !trial.visits.is_empty();
        while address < end {
            if let Some(known) = self.visits.get(&address) {
                trial.evidence.contradicted |= has_run && !known.agrees_with(&state);
                trial.evidence.confirmed |= has_run && known.agrees_with(&state);
                return;
            }
            if trial.visits.contains_key(&address) {
                return;
            }
            let instruction = self.decode(address);
            if instruction.is_invalid() {
                trial.evidence.contradicted = true;
                return;
            }
            has_run |= !is_padding(&instruction);
            trial.evidence.contradicted |= state.has_left_frame();
            let (flow, next) = (Flow::of(&instruction), instruction.next_ip());
            if flow == Flow::Call {
                state.pass_call();
            }
            trial.visits.insert(address, Visit::new(next, &state));
            match flow {
                Flow::SystemCall if state.is_about_to_exit() => {}
                Flow::Next | Flow::SystemCall => {
                    state.execute(&instruction, &mut self.info);
                    address = next;
                    continue;
                }
                Flow::Branch(target) => {
                    self.jump(address, target, &state, trial, paths);
                    state.pass_branch(&instruction);
                    address = next;
                    continue;
                }
                // Perhaps a tail call. The target is found in its turn, as a function of its own.
                Flow::Jump(target)
                    if state.depth() == Some(0)
                        && self.is_unclaimed(target)
                        && self.looks_like_entry(target) =>
                {
                    trial.evidence.note_jump(&state)
                }
                Flow::Jump(target) => {
                    trial.evidence.note_jump(&state);
                    self.jump(address, target, &state, trial, paths);
                }
                Flow::Call => {
                    trial.evidence.note_call(&state);
                    return trial.calls.push((instruction, state));
                }
                Flow::Return { .. } => trial.evidence.note_return(&state),
                Flow::ComputedJump => {
                    trial.evidence.note_computed_jump(&state);
                    trial.switches.push(state);
                }
                Flow::Trap => {}
            }
            return trial.ends.push(next);
        }
    }

    fn jump(
        &self,
        source: u64,
        target: u64,
        state: &State,
        trial: &mut Trial,
        paths: &mut Vec<(u64, State)>,
    ) {
        if self.survey.is_entry(target) || self.elf.is_in_stubs(target) {
            trial.evidence.note_tail_call(state);
        } else if state.depth() != Some(0)
            || self.home.contains(&source)
            || self.home.contains(&target)
            || self.survey.region(source).contains(&target)
        {
            // Otherwise a chain of tail calls could lead through the whole program.
            paths.push((target, state.clone()));
        }
    }

    fn accept(&mut self, trial: Trial, function: usize) {
        self.visits.extend(trial.visits);
        self.ends.extend(trial.ends.into_iter().map(|end| (end, function)));
        trial.switches.into_iter().for_each(|state| self.functions[function].note_switch(state));
        for (call, state) in trial.calls {
            self.functions[function].note_call(&state);
            if self.callees.may_return(self.elf, self.survey, &call) {
                let depth = state.depth().unwrap_or(i32::MAX);
                self.calls.insert((depth, call.next_ip()), (function, state));
            } else {
                self.ends.insert((call.next_ip(), function));
            }
        }
    }

    fn into_rows(self) -> Rows {
        let mut visits: Vec<_> = self.visits.iter().collect();
        visits.sort_unstable_by_key(|visit| *visit.0);
        let mut rows: Vec<(Range<u64>, Rule)> = Vec::new();
        for (&start, visit) in visits {
            // Padding that nothing reaches goes with the code before it, as in compilers' tables.
            let mut end = visit.end;
            while self.is_unclaimed(end) && end - visit.end < 64 {
                match self.elf.decode(end) {
                    padding if is_padding(&padding) => end = padding.next_ip(),
                    _ => break,
                }
            }
            match rows.last_mut() {
                Some((range, rule)) if range.end == start && *rule == visit.rule => range.end = end,
                _ => rows.push((start..end, visit.rule.clone())),
            }
        }
        Rows(rows)
    }
}
