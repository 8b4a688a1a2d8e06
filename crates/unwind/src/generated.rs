//! Rules for code that is in no file, and so may change at any time.

use iced_x86::Instruction;
use rustc_hash::FxHashMap;

use crate::AddressSpace;
use crate::instruction::{self, MAX_CALL_LENGTH};
use crate::rule::{Position, Rule};
use crate::walk::forward;

/// The cache starts afresh when its rules rest on more words of code than this.
const MAX_WORDS: usize = 1 << 20;

/// The address and value of each word of code that a rule was derived from.
type Basis = Box<[(u64, Option<u64>)]>;

/// A rule is used again only while the code that it came from is the same.
#[derive(Default)]
pub(crate) struct GeneratedCode {
    rules: FxHashMap<(u64, Position), (Rule, Basis)>,
    words: usize,
}

impl GeneratedCode {
    pub fn rule(
        &mut self,
        address: u64,
        position: Position,
        space: &mut impl AddressSpace,
    ) -> Rule {
        if let Some((rule, basis)) = self.rules.get(&(address, position))
            && basis.iter().all(|&(address, word)| space.read_word(address) == word)
        {
            return rule.clone();
        }
        let mut code = CodeReader { space, words: FxHashMap::default() };
        let rule = code.rule(address, position);
        if self.words > MAX_WORDS {
            *self = Self::default();
        }
        self.words += code.words.len();
        let mut basis: Basis = code.words.into_iter().collect();
        basis.sort_unstable();
        self.rules.insert((address, position), (rule.clone(), basis));
        rule
    }
}

struct CodeReader<'a, S> {
    space: &'a mut S,
    words: FxHashMap<u64, Option<u64>>,
}

impl<S: AddressSpace> CodeReader<'_, S> {
    fn rule(&mut self, address: u64, position: Position) -> Rule {
        let before: [u8; MAX_CALL_LENGTH as usize] =
            self.bytes(address.wrapping_sub(MAX_CALL_LENGTH));
        if instruction::is_signal_return(&before, &self.bytes::<9>(address)) {
            return Rule::SignalReturn;
        }
        if position == Position::InCall && instruction::calls_ending(&before, address).count() == 0
        {
            return Rule::NotAReturnAddress;
        }
        let layout =
            forward::to_return(address, position, |address| self.decode(address), |_| true);
        layout.map_or(Rule::Unknown, Rule::from)
    }

    fn decode(&mut self, address: u64) -> Instruction {
        instruction::decode(&self.bytes::<15>(address), address)
    }

    /// What cannot be read comes out as `int3`, which ends a path.
    fn bytes<const N: usize>(&mut self, start: u64) -> [u8; N] {
        std::array::from_fn(|index| {
            let address = start.wrapping_add(index as u64);
            let word = self.words.entry(address & !7);
            let word = word.or_insert_with(|| self.space.read_word(address & !7));
            word.map_or(0xcc, |word| word.to_le_bytes()[address as usize % 8])
        })
    }
}

/// The target of the call that ends at `address` in generated code, if it is direct.
pub(crate) fn direct_callee(address: u64, space: &mut impl AddressSpace) -> Option<u64> {
    let before = space.read_word(address.wrapping_sub(MAX_CALL_LENGTH))?.to_le_bytes();
    let mut calls = instruction::calls_ending(&before, address);
    calls.find(Instruction::is_call_near).map(|call| call.near_branch64())
}
