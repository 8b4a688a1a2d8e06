//! Whether the counts fit the binary, and the binary was built for profiling.

use runahead_binary::Span;

use crate::counts::Counts;
use crate::sampled::Sampled;
use crate::source::Locator;
use crate::{Error, Program, Warning};

/// Of the addresses of another x86 build, about three in four fall inside an instruction.
const MAX_MISALIGNED: f64 = 0.3;
/// Start-up code and assembly stay well below this.
const MAX_UNDESCRIBED: f64 = 0.1;
/// Less code than this may have no line with two blocks.
const FEW_BYTES: u64 = 4096;

pub(crate) fn inputs(
    program: &Program,
    counts: &Counts,
    sampled: &Sampled,
) -> Result<Vec<Warning>, Error> {
    let mut warnings = Vec::new();
    let mut alignment = counts.alignment.unwrap_or_default();
    if counts.alignment.is_none() {
        for (range, _) in &sampled.ranges {
            alignment.check(program.code(), range.first);
            alignment.check(program.code(), range.last);
        }
    }
    let (misaligned, checked) = (alignment.misaligned, alignment.checked);
    if checked == 0 {
        return Err(Error::OutsideCode);
    } else if misaligned as f64 > checked as f64 * MAX_MISALIGNED {
        return Err(Error::Misaligned { misaligned, checked });
    } else if misaligned > 0 {
        warnings.push(Warning::Misaligned { misaligned, checked });
    }

    if sampled.ranges.is_empty() {
        return Err(Error::NoRanges);
    } else if sampled.parts.is_empty() {
        return Err(Error::Undescribed(program.description()));
    } else if sampled.undescribed > MAX_UNDESCRIBED {
        warnings.push(Warning::Undescribed(sampled.undescribed));
    }
    warnings.extend(
        match program.uses_probes() {
            true => [missing_descriptors(program, sampled), None],
            false => [plain_names(program, sampled)?, missing_discriminators(program, sampled)?],
        }
        .into_iter()
        .flatten(),
    );
    Ok(warnings)
}

fn missing_descriptors(program: &Program, sampled: &Sampled) -> Option<Warning> {
    let probes = program.probes?;
    let trees = sampled.parts.iter().flat_map(|part| probes.trees(part.span));
    let nodes = trees.flat_map(|tree| {
        let owners = tree.probes.chunk_by(|a, b| a.node == b.node);
        owners.map(|own| tree.nodes[own[0].node as usize])
    });
    let missing = nodes.filter(|node| probes.descriptor(node.guid).is_none()).count();
    (missing > 0).then_some(Warning::NoDescriptor(missing))
}

fn plain_names(program: &Program, sampled: &Sampled) -> Result<Option<Warning>, Error> {
    let mut plain = 0;
    for part in &sampled.parts {
        let symbols = program.binary.symbols().at(part.span.start);
        let is_mangled = |name: &[u8]| name.starts_with(b"_Z") || name.starts_with(b"_R");
        if !symbols.is_empty() && symbols.iter().all(|symbol| is_mangled(symbol.name)) {
            let function = program.debug_info.function_at(part.span.start)?;
            plain += usize::from(function.is_some_and(|(found, _)| !found.has_linkage_name));
        }
    }
    Ok((plain > 0).then_some(Warning::PlainNames(plain)))
}

fn missing_discriminators(program: &Program, sampled: &Sampled) -> Result<Option<Warning>, Error> {
    let mut locator = Locator::new(program);
    let spans = || sampled.parts.iter().map(|part| part.span);
    for instruction in spans().flat_map(|span| program.code().within(span)) {
        let place = locator.place(instruction.address)?;
        if place.is_some_and(|place| place.position.location.discriminator != 0) {
            return Ok(None);
        }
    }
    let bytes: u64 = spans().map(|Span { start, end }| end.0 - start.0).sum();
    Ok((bytes > FEW_BYTES).then_some(Warning::NoDiscriminators))
}
