//! Turns what a walk found into a rule.

use super::machine::{PAGE, State, Sum, Value};
use crate::registers::{CALLEE_SAVED, RBP, RSP, Reg};
use crate::rule::{Formula, Layout, Place, Rule};

const R11: Reg = 11;

/// Registers that a call preserves come first, so that rules hold in outer frames too.
const BY_PREFERENCE: [Reg; 16] = [RSP, RBP, 3, 12, 13, 14, 15, 10, 11, 0, 1, 2, 6, 7, 8, 9];

/// The return address, to a walk that began at a function's entry.
const RETURN_ADDRESS: Value = Value::Loaded(Sum { base: RSP, offset: 0 }, 0);

/// What a state says of its own point, when the walk began at the function's entry.
impl State {
    pub fn rule_since_entry(&self) -> Rule {
        if self.is_first_frame {
            return Rule::FirstFrame;
        }
        self.layout_since_entry().map_or(Rule::Unknown, Rule::from)
    }

    /// Whether the return address has been popped and dropped, which no true path does.
    pub fn has_left_frame(&self) -> bool {
        !self.is_first_frame && self.return_address().is_none()
    }

    /// Whether a register that the caller relies on has been overwritten with no copy kept.
    pub fn has_lost_register(&self) -> bool {
        !self.is_first_frame && (0..6).any(|index| self.saved_place(index) == Place::Lost)
    }

    /// The CFA as a register and an offset.
    pub fn cfa_register(&self) -> Option<(Reg, i64)> {
        let height = |register| self.get(register).on_stack().map(i64::from);
        // Both hold whatever path led here, while the stack pointer may differ by path or by turn
        // of a loop. Compilers count down to r11 when they probe a large frame.
        let is_frame_pointer = height(RBP) == Some(-8) && self.has_frame_pointer();
        let is_probing = height(RSP)
            .zip(height(R11))
            .is_some_and(|(sp, limit)| limit < sp && (sp - limit) % i64::from(PAGE) == 0);
        let register = if is_frame_pointer {
            RBP
        } else if is_probing {
            R11
        } else if height(RSP).is_none() && self.anchor.is_some() && self.anchored_cfa().is_some() {
            return None;
        } else {
            BY_PREFERENCE.into_iter().find(|&register| height(register).is_some())?
        };
        Some((register, 8 - height(register)?))
    }

    fn anchored_cfa(&self) -> Option<Formula> {
        let (slot, value) = self.anchor?;
        let (register, at) = self.reach(slot)?;
        Some(Formula::Loaded { register, at, offset: 8 - i64::from(value.on_stack()?) })
    }

    fn layout_since_entry(&self) -> Option<Layout> {
        let cfa = self.cfa_register().map(|(register, offset)| Formula::Register(register, offset));
        Some(Layout {
            cfa: cfa.or_else(|| self.anchored_cfa())?,
            return_address: self.return_address()?,
            sp: None,
            saved: std::array::from_fn(|index| self.saved_place(index)),
        })
    }

    fn return_address(&self) -> Option<Place> {
        match self.depth() {
            Some(..0) => self.holder_of(RETURN_ADDRESS),
            _ => Some(Place::At(Formula::Cfa(-8))),
        }
    }

    fn saved_place(&self, index: usize) -> Place {
        let original = Value::initial(CALLEE_SAVED[index]);
        let slot = self.saved[index].and_then(|slot| match slot.base {
            RSP => Some(Formula::Cfa(i64::from(slot.offset) - 8)),
            _ => self.reach(slot).map(|(register, at)| Formula::Register(register, at)),
        });
        if self.get(CALLEE_SAVED[index]) == original && slot.is_none() {
            return Place::Unchanged;
        }
        slot.map(Place::At).or_else(|| self.holder_of(original)).unwrap_or(Place::Lost)
    }

    fn holder_of(&self, value: Value) -> Option<Place> {
        let register = BY_PREFERENCE.into_iter().find(|&register| self.get(register) == value)?;
        Some(Place::Is(Formula::Register(register, 0)))
    }

    /// A slot of a realigned frame as a register and an offset.
    fn reach(&self, slot: Sum) -> Option<(Reg, i64)> {
        let candidates = if self.has_frame_pointer() { [RBP, RSP] } else { [RSP, RBP] };
        candidates.into_iter().find_map(|register| {
            let pointer = self.get(register).sum().filter(|pointer| pointer.base == slot.base)?;
            Some((register, i64::from(slot.offset) - i64::from(pointer.offset)))
        })
    }
}

/// What a state says of the walk's start, when the walk has come to a return.
impl State {
    /// The return instruction drops `arguments` more bytes from the stack.
    pub fn layout_at_start(&self, arguments: u16) -> Option<Layout> {
        let sp = self.get(RSP);
        if sp.on_stack().is_some_and(|height| height < 0) {
            return None;
        }
        let saved = CALLEE_SAVED.map(|register| match (self.get(register), sp) {
            (value, _) if value == Value::initial(register) => Place::Unchanged,
            (Value::Loaded(slot, 0), Value::Sum(sp)) if slot.base == sp.base => {
                Place::At(Formula::Cfa(i64::from(slot.offset) - i64::from(sp.offset) - 8))
            }
            (value, _) => formula(value, 0).map_or(Place::Lost, Place::Is),
        });
        Some(Layout {
            cfa: formula(sp, 8)?,
            return_address: Place::At(Formula::Cfa(-8)),
            sp: (arguments != 0).then(|| Place::Is(Formula::Cfa(arguments.into()))),
            saved,
        })
    }
}

fn formula(value: Value, extra: i64) -> Option<Formula> {
    match value {
        Value::Sum(Sum { base: base @ ..16, offset }) => {
            Some(Formula::Register(base, i64::from(offset) + extra))
        }
        Value::Loaded(Sum { base: register, offset: at }, offset) => {
            Some(Formula::Loaded { register, at: at.into(), offset: i64::from(offset) + extra })
        }
        _ => None,
    }
}
