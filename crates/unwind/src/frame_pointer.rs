//! The last resort: taking `rbp` to point at a saved `rbp` and a return address.

use std::sync::Arc;

use crate::registers::{FrameRegisters, RBP, RSP};
use crate::{AddressSpace, Code, generated};

/// The largest frame, and the largest generated function, that is believed.
const MAX_SIZE: u64 = 1 << 20;

/// Turns `registers` into the caller's, and gives the slot of the return address.
pub(crate) fn step(registers: &mut FrameRegisters, space: &mut impl AddressSpace) -> Option<u64> {
    let frame = registers.get(RBP, space)?;
    if !frame.is_multiple_of(8) || frame.checked_sub(registers.sp())? > MAX_SIZE {
        return None;
    }
    let cfa = frame.checked_add(16)?;
    let return_address = space.read_word(cfa - 8)?;
    if !could_have_called(return_address, registers.pc, space)? {
        return None;
    }
    registers.pc = return_address;
    registers.keep(0);
    registers.set(RSP, cfa);
    registers.set_slot(RBP, frame);
    Some(cfa - 8)
}

/// A function that keeps no frame pointer leaves its caller's in `rbp`, and following that would
/// skip a frame. A direct call gives this away: it leads to another function than that of `pc`.
fn could_have_called(return_address: u64, pc: u64, space: &mut impl AddressSpace) -> Option<bool> {
    let callee = match space.code_at(return_address)? {
        Code::File(file, offset) => {
            file.direct_callee(offset).map(|distance| return_address.wrapping_add(distance))
        }
        Code::Generated => generated::direct_callee(return_address, space),
    };
    let Some(callee) = callee else { return Some(true) };
    Some(match (space.code_at(callee)?, space.code_at(pc)?) {
        (Code::Generated, Code::Generated) => pc.wrapping_sub(callee) < MAX_SIZE,
        (Code::File(file, callee), Code::File(running, pc)) => {
            Arc::ptr_eq(&file, &running) && file.function_at(callee)?.contains(&pc)
        }
        _ => false,
    })
}
