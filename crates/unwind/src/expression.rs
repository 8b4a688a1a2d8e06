//! DWARF expressions in unwind tables.

use gimli::{EvaluationResult, Expression, LittleEndian, Operation, Piece, Value};

use crate::AddressSpace;
use crate::registers::{FrameRegisters, from_dwarf};
use crate::rule::Formula;

pub(crate) type Reader<'a> = gimli::EndianSlice<'a, LittleEndian>;

const ENCODING: gimli::Encoding =
    gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };

/// Real expressions have a dozen operations. This ends those that loop.
const MAX_OPERATIONS: u32 = 256;

/// Evaluation that does not allocate.
struct Inline;

impl<R: gimli::Reader> gimli::EvaluationStorage<R> for Inline {
    type Stack = [Value; 32];
    type ExpressionStack = [(R, R); 1];
    type Result = [Piece<R>; 1];
}

/// The quickest formula that means the same as `expression`.
pub(crate) fn compile(expression: Expression<Reader<'_>>) -> Formula {
    let simple = || {
        let mut operations = expression.operations(ENCODING);
        let Operation::RegisterOffset { register, offset: at, .. } = operations.next().ok()??
        else {
            return None;
        };
        let register = from_dwarf(register)?;
        match (operations.next().ok()?, operations.next().ok()?) {
            (None, _) => Some(Formula::Register(register, at)),
            (Some(Operation::Deref { size: 8, space: false, .. }), None) => {
                Some(Formula::Loaded { register, at, offset: 0 })
            }
            _ => None,
        }
    };
    simple().unwrap_or_else(|| Formula::Expression(expression.0.slice().into()))
}

/// Runs `code`, with the CFA on the stack if there is one yet.
pub(crate) fn evaluate(
    code: &[u8],
    cfa: Option<u64>,
    registers: &FrameRegisters,
    space: &mut impl AddressSpace,
) -> Option<u64> {
    let code = Reader::new(code, LittleEndian);
    let mut evaluation = gimli::Evaluation::<_, Inline>::new_in(code, ENCODING);
    evaluation.set_max_iterations(MAX_OPERATIONS);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut progress = evaluation.evaluate();
    loop {
        progress = match progress.ok()? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => {
                let value = space.read_word(address)? & u64::MAX >> (64 - 8 * size);
                evaluation.resume_with_memory(Value::Generic(value))
            }
            EvaluationResult::RequiresRegister { register, .. } => {
                let value = match register {
                    gimli::X86_64::RA => registers.pc,
                    _ => registers.get(from_dwarf(register)?, space)?,
                };
                evaluation.resume_with_register(Value::Generic(value))
            }
            _ => return None,
        };
    }
    match evaluation.as_result() {
        [Piece { location: gimli::Location::Address { address }, .. }] => Some(*address),
        _ => None,
    }
}
