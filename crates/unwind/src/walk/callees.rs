//! Which calls never return. The code behind such a call belongs to something else.

use std::collections::VecDeque;

use iced_x86::Instruction;
use rustc_hash::{FxHashMap, FxHashSet};

use super::survey::Survey;
use crate::elf::{Elf, Import};
use crate::instruction::Flow;

/// Past either limit, a function is taken to return.
const MAX_NESTING: u32 = 12;
const MAX_STEPS: usize = 2048;

pub(super) struct Callees {
    /// By slot of the global offset table.
    slots: FxHashMap<u64, Slot>,
    returns: FxHashMap<u64, bool>,
}

#[derive(Clone, Copy)]
enum Slot {
    NeverReturns,
    Function(u64),
}

impl Callees {
    pub fn of(elf: &Elf) -> Self {
        let mut slots = FxHashMap::default();
        elf.for_each_import(|slot, Import { name, definition }| {
            if never_returns(name) {
                slots.insert(slot, Slot::NeverReturns);
            } else if let Some(function) = definition {
                slots.insert(slot, Slot::Function(function));
            }
        });
        let fatal = elf.symbols().iter().filter(|symbol| symbol.never_returns);
        Self { slots, returns: fatal.map(|symbol| (symbol.addresses.start, false)).collect() }
    }

    pub fn may_return(&mut self, elf: &Elf, survey: &Survey, call: &Instruction) -> bool {
        self.target_returns(elf, survey, call, 0)
    }

    fn target_returns(
        &mut self,
        elf: &Elf,
        survey: &Survey,
        transfer: &Instruction,
        nesting: u32,
    ) -> bool {
        let function = if transfer.is_ip_rel_memory_operand() {
            match self.slots.get(&transfer.ip_rel_memory_address()) {
                Some(Slot::NeverReturns) => return false,
                Some(&Slot::Function(function)) => function,
                None => return true,
            }
        } else {
            transfer.near_branch_target()
        };
        if let Some(&known) = self.returns.get(&function) {
            return known;
        }
        if function == 0 || nesting == MAX_NESTING {
            return true;
        }
        // A recursive call sees this answer.
        self.returns.insert(function, true);
        let returns = self.reaches_return(elf, survey, function, nesting + 1);
        self.returns.insert(function, returns);
        returns
    }

    /// Calls are looked into last, since most functions have a way out with few of them.
    fn reaches_return(&mut self, elf: &Elf, survey: &Survey, entry: u64, nesting: u32) -> bool {
        let mut seen = FxHashSet::default();
        let mut paths = VecDeque::from([(entry, None)]);
        while let Some((mut address, call)) = paths.pop_front() {
            if call.is_some_and(|call| !self.target_returns(elf, survey, &call, nesting)) {
                continue;
            }
            let mut end = survey.region(address.wrapping_sub(call.is_some().into())).end;
            while address < end && seen.insert(address) {
                if seen.len() > MAX_STEPS {
                    return true;
                }
                let instruction = elf.decode(address);
                address = instruction.next_ip();
                match Flow::of(&instruction) {
                    // Assembly code may run on into the next function.
                    Flow::Next | Flow::SystemCall if call.is_none() => end = u64::MAX,
                    Flow::Next | Flow::SystemCall => {}
                    Flow::Branch(target) => paths.push_front((target, None)),
                    Flow::Jump(target) => {
                        if self.returns.get(&target) != Some(&false) {
                            paths.push_front((target, None));
                        }
                        break;
                    }
                    Flow::Call => {
                        paths.push_back((address, Some(instruction)));
                        break;
                    }
                    Flow::Return { .. } | Flow::ComputedJump
                        if self.target_returns(elf, survey, &instruction, nesting) =>
                    {
                        return true;
                    }
                    Flow::Return { .. } | Flow::ComputedJump | Flow::Trap => break,
                }
            }
        }
        false
    }
}

/// Whether this names a function of the C or C++ runtime that is declared not to return.
pub(crate) fn never_returns(name: &[u8]) -> bool {
    const NAMES: &[&str] = &[
        "_Exit",
        "_Unwind_Resume",
        "_ZSt10unexpectedv",
        "_ZSt21__glibcxx_assert_failPKciS0_S0_",
        "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE",
        "_ZSt9terminatev",
        "__assert_fail",
        "__assert_perror_fail",
        "__chk_fail",
        "__cxa_bad_cast",
        "__cxa_bad_typeid",
        "__cxa_call_terminate",
        "__cxa_call_unexpected",
        "__cxa_rethrow",
        "__cxa_throw",
        "__cxa_throw_bad_array_new_length",
        "__fortify_fail",
        "__libc_start_main",
        "__longjmp_chk",
        "__stack_chk_fail",
        "_exit",
        "_longjmp",
        "abort",
        "exit",
        "longjmp",
        "pthread_exit",
        "quick_exit",
        "siglongjmp",
        "thrd_exit",
    ];
    // std::__throw_length_error and its kin, after two digits of length.
    let throws = name.starts_with(b"_ZSt") && name.get(6..14) == Some(b"__throw_");
    throws || NAMES.iter().any(|known| known.as_bytes() == name)
}
