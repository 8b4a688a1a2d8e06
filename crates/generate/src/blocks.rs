//! Basic blocks, as the instructions and the symbols alone show them.

use runahead_binary::{Binary, Flow, Instruction, LinkedAddress, Span};

/// The instructions of the symbol that holds `address`, and its span.
pub(crate) fn code_around(
    binary: &Binary,
    address: LinkedAddress,
) -> Option<(Span, Vec<Instruction>)> {
    let span = binary.symbols().containing(address).map(|symbol| symbol.span);
    let span =
        span.filter(|span| span.contains(address)).or_else(|| binary.code().piece(address))?;
    Some((span, binary.code().within(span).collect()))
}

/// Cuts a function's instructions after each jump and return, and before each direct jump's target
/// and each address for which `starts_block` holds.
pub(crate) fn blocks<'a>(
    binary: &Binary,
    instructions: &'a [Instruction],
    starts_block: impl Fn(&Instruction, LinkedAddress) -> bool,
) -> impl Iterator<Item = &'a [Instruction]> {
    let jumps = instructions.iter().filter(|instruction| !instruction.flow.is_call());
    let mut targets: Vec<_> = jumps.filter_map(|&jump| binary.code().target(jump)).collect();
    targets.sort_unstable();
    instructions.chunk_by(move |before, next| {
        (before.flow == Flow::Next || before.flow.is_call())
            && targets.binary_search(&next.address).is_err()
            && !starts_block(before, next.address)
    })
}
