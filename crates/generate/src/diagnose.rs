//! Whether the counts fit the binary, and the binary was built for profiling.

use std::collections::BTreeMap;

use runahead_binary::{Code, Span};

use crate::counts::{Counts, Range};
use crate::gcc::Gcc;
use crate::sampled::Sampled;
use crate::source::Locator;
use crate::{Error, Program, Warning};

/// Of the addresses of another x86 build, about three in four fall inside an instruction.
const MAX_MISALIGNED: f64 = 0.3;
/// Start-up code and assembly stay well below this.
const MAX_UNDESCRIBED: f64 = 0.1;
/// Less code than this may have no line with two blocks.
const FEW_BYTES: u64 = 4096;

/// What needs no debug info. `ranges` are those of `counts`, without their contexts.
pub(crate) fn counts(
    code: &Code,
    counts: &Counts,
    ranges: &[(Range, u64)],
) -> Result<Vec<Warning>, Error> {
    let mut warnings = Vec::from_iter(counts.measures_time.then_some(Warning::PlainSamples));
    let mut alignment = counts.alignment.unwrap_or_default();
    if counts.alignment.is_none() {
        for (range, _) in ranges {
            alignment.check(code, range.first);
            alignment.check(code, range.last);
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
    if ranges.is_empty() { Err(Error::NoRanges) } else { Ok(warnings) }
}

pub(crate) fn inputs(
    program: &Program,
    counts: &Counts,
    sampled: &Sampled,
) -> Result<Vec<Warning>, Error> {
    let mut warnings = self::counts(program.code(), counts, &sampled.ranges)?;
    let mut missing = program.debug_info.missing_split_files();
    let missing = missing.next().map(|path| Warning::SplitFiles {
        count: 1 + missing.count(),
        example: path.to_string_lossy().into(),
    });
    if sampled.parts.is_empty() {
        return Err(missing.map_or(Error::Undescribed(program.description()), Error::NoSplitFiles));
    } else if missing.is_some() {
        warnings.extend(missing);
    } else if sampled.undescribed > MAX_UNDESCRIBED {
        warnings.push(Warning::Undescribed(sampled.undescribed));
    }
    warnings.extend(
        match program.uses_probes() {
            true => [missing_descriptors(program, sampled), None],
            false if program.gcc.is_some() => [program.gcc.and_then(Gcc::warning), None],
            false => match program.built_by_gcc(counts)? {
                None => [plain_names(program, sampled)?, missing_discriminators(program, sampled)?],
                warning => [warning, None],
            },
        }
        .into_iter()
        .flatten(),
    );
    warnings.extend(folded(program, sampled).into_iter().chain(namesakes(program, sampled)?));
    Ok(warnings)
}

fn lossy(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}

/// A direct call names its callee in the source. An indirect one is promoted to what the profile says.
fn folded(program: &Program, sampled: &Sampled) -> Option<Warning> {
    let calls = sampled.calls().filter(|(call, ..)| {
        program.code().at(call.from).is_some_and(|call| call.flow.is_indirect())
    });
    let callees: BTreeMap<_, _> = calls.map(|(call, callee, _)| (call.to, callee)).collect();
    let mut shared = callees.into_iter().filter_map(|(address, callee)| {
        let symbols = program.binary.symbols().at(address);
        let mut names =
            symbols.iter().filter(|symbol| symbol.is_function).map(|symbol| symbol.name);
        Some((callee, names.find(|name| symbols.len() > 1 && !is_alias(name, callee))?))
    });
    let (kept, lost) = shared.next()?;
    Some(Warning::Folded { count: 1 + shared.count(), kept: lossy(kept), lost: lossy(lost) })
}

/// Whether two names of one address differ only by a prefix or suffix, as aliases do, or by the
/// digit that tells the variants of a constructor or destructor apart.
fn is_alias(symbol: &[u8], function: &[u8]) -> bool {
    let holds = |a: &[u8], b: &[u8]| memchr::memmem::find(a, b).is_some();
    let same = symbol.iter().zip(function).take_while(|(a, b)| a == b).count();
    holds(symbol, function)
        || holds(function, symbol)
        || symbol.starts_with(b"_Z")
            && matches!(symbol[..same], [.., b'C' | b'D'])
            && symbol[same + 1..] == function[same + 1..]
}

fn namesakes(program: &Program, sampled: &Sampled) -> Result<Option<Warning>, Error> {
    let mut declarations = Vec::new();
    for part in &sampled.parts {
        let function = program.debug_info.function_at(part.span.start)?;
        declarations
            .extend(function.map(|(function, _)| (function.name, function.declaration_line)));
    }
    // Clones, and copies of a header's function, are declared on one line.
    declarations.sort_unstable();
    declarations.dedup();
    let mut shared = declarations.chunk_by(|a, b| a.0 == b.0).filter(|all| all.len() > 1);
    Ok(shared
        .next()
        .map(|all| Warning::Namesakes { count: 1 + shared.count(), example: lossy(all[0].0) }))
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
