//! How to get from a frame to its caller. Tables and instruction walks both end in a [`Rule`].
//!
//! The CFA (canonical frame address) is the stack pointer as it was before the call.

use std::sync::Arc;

use crate::registers::{CALLEE_SAVED, FrameRegisters, PRESERVED_MASK, RSP, Reg};
use crate::{AddressSpace, expression};

/// A value in terms of the present frame.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Formula {
    /// `CFA + offset`
    Cfa(i64),
    /// `register + offset`
    Register(Reg, i64),
    /// `[register + at] + offset`
    Loaded { register: Reg, at: i64, offset: i64 },
    /// DWARF bytecode.
    Expression(Box<[u8]>),
}

impl Formula {
    fn evaluate(
        &self,
        cfa: Option<u64>,
        registers: &FrameRegisters,
        space: &mut impl AddressSpace,
    ) -> Option<u64> {
        Some(match *self {
            Self::Cfa(offset) => cfa?.wrapping_add_signed(offset),
            Self::Register(register, offset) => {
                registers.get(register, space)?.wrapping_add_signed(offset)
            }
            Self::Loaded { register, at, offset } => {
                let address = registers.get(register, space)?.wrapping_add_signed(at);
                space.read_word(address)?.wrapping_add_signed(offset)
            }
            Self::Expression(ref code) => expression::evaluate(code, cfa, registers, space)?,
        })
    }
}

/// Where the caller's value of a register is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Place {
    Lost,
    Unchanged,
    Is(Formula),
    At(Formula),
}

/// Any frame layout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Layout {
    pub cfa: Formula,
    pub return_address: Place,
    /// The caller's stack pointer, where that is not the CFA, as in `longjmp`.
    pub sp: Option<Place>,
    /// In the order of [`CALLEE_SAVED`].
    pub saved: [Place; 6],
}

impl Layout {
    /// Turns `registers` into the caller's, and gives the slot of the return address.
    pub fn apply(
        &self,
        registers: &mut FrameRegisters,
        space: &mut impl AddressSpace,
    ) -> Option<u64> {
        let callee = *registers;
        let cfa = Some(self.cfa.evaluate(None, &callee, space)?);
        for (register, place) in CALLEE_SAVED.into_iter().zip(&self.saved) {
            let done = match place {
                Place::Lost => None,
                Place::Unchanged => Some(()),
                Place::Is(value) => {
                    value.evaluate(cfa, &callee, space).map(|value| registers.set(register, value))
                }
                Place::At(slot) => {
                    slot.evaluate(cfa, &callee, space).map(|at| registers.set_slot(register, at))
                }
            };
            if done.is_none() {
                registers.keep(!(1 << register));
            }
        }
        let mut fetch = |place: &Place| match place {
            Place::Lost | Place::Unchanged => None,
            Place::Is(value) => Some((value.evaluate(cfa, &callee, space)?, None)),
            Place::At(slot) => {
                let slot = slot.evaluate(cfa, &callee, space)?;
                Some((space.read_word(slot)?, Some(slot)))
            }
        };
        let sp = match &self.sp {
            Some(place) => fetch(place)?.0,
            None => cfa?,
        };
        let (pc, slot) = fetch(&self.return_address)?;
        registers.pc = pc;
        registers.set(RSP, sp);
        registers.keep(PRESERVED_MASK);
        // An address held in a register, as in `vfork`, will be pushed back to the usual place.
        Some(slot.unwrap_or(sp.wrapping_sub(8)))
    }
}

/// Nearly every frame: the CFA is `base + offset` and the return address lies just below it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PlainLayout {
    offset: i32,
    base: Reg,
    /// How many words below the CFA each of [`CALLEE_SAVED`] is, or 0 if it is unchanged.
    saved: [u8; 6],
}

impl PlainLayout {
    fn of(layout: &Layout) -> Option<Self> {
        let Formula::Register(base, offset) = layout.cfa else { return None };
        if layout.return_address != Place::At(Formula::Cfa(-8)) || layout.sp.is_some() {
            return None;
        }
        let mut saved = [0; 6];
        for (words, place) in saved.iter_mut().zip(&layout.saved) {
            *words = match *place {
                Place::Unchanged => 0,
                Place::At(Formula::Cfa(at @ ..0)) if at % 8 == 0 => u8::try_from(at / -8).ok()?,
                _ => return None,
            };
        }
        Some(Self { offset: offset.try_into().ok()?, base, saved })
    }

    /// As [`Layout::apply`].
    #[inline]
    pub fn apply(
        &self,
        registers: &mut FrameRegisters,
        space: &mut impl AddressSpace,
    ) -> Option<u64> {
        let base =
            if self.base == RSP { registers.sp() } else { registers.get(self.base, space)? };
        let cfa = base.wrapping_add_signed(self.offset.into());
        let slot = cfa.wrapping_sub(8);
        registers.pc = space.read_word(slot)?;
        for (register, words) in CALLEE_SAVED.into_iter().zip(self.saved) {
            registers.set_slot_if(words != 0, register, cfa.wrapping_sub(8 * u64::from(words)));
        }
        registers.set(RSP, cfa);
        registers.keep(PRESERVED_MASK);
        Some(slot)
    }
}

/// What to do at one address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Rule {
    Plain(PlainLayout),
    General(Arc<Layout>),
    /// The stack pointer points at the `ucontext_t` of a signal.
    SignalReturn,
    /// This is a thread's first frame.
    FirstFrame,
    /// A return address that follows no call and leads to no return.
    CoroutineExit,
    /// A supposed return address that is none.
    NotAReturnAddress,
    /// The code is in no file, so its rule is kept elsewhere, with the bytes that it rests on.
    Generated,
    /// Only the frame pointer is left to try.
    Unknown,
}

impl Rule {
    /// For a function that has pushed `depth` bytes and saved no register.
    pub const fn at_depth(depth: i32) -> Self {
        Self::Plain(PlainLayout { offset: depth + 8, base: RSP, saved: [0; 6] })
    }
}

impl From<Layout> for Rule {
    fn from(layout: Layout) -> Self {
        PlainLayout::of(&layout).map_or_else(|| Self::General(Arc::new(layout)), Self::Plain)
    }
}

/// Where a frame's code stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Position {
    /// About to run the instruction at the address.
    Before,
    /// In a call that ends at the address. If it never returns, other code may follow it.
    InCall,
}

impl Position {
    /// An address within the instruction whose rule applies.
    pub fn instruction(self, address: u64) -> u64 {
        address.wrapping_sub(u64::from(self == Self::InCall))
    }
}
