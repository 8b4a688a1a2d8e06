//! LLVM's text format. The file is cut between functions, and the pieces are parsed on all cores.

mod fields;
mod parser;

use memchr::memchr_iter;

use runahead_files::Printable;

use self::parser::{Fault, Piece, Traits};
use super::ReadError;
use super::intake::Intake;
use crate::merge::Batch;
use crate::parallel;

pub(crate) use fields::reads_back;

const PIECE_BYTES: usize = 1 << 17;
const PIECES_PER_THREAD: usize = 8;

/// Ranges of about [`PIECE_BYTES`]. All but the first start at a function header.
fn pieces(data: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let starts_header = |&at: &usize| matches!(data.get(at), Some(b'$'..=b'~'));
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, least) = (end, data.len().min(end + PIECE_BYTES));
        let mut line_starts = memchr_iter(b'\n', &data[least..]).map(|at| least + at + 1);
        end = line_starts.find(starts_header).unwrap_or(data.len());
        (start < end).then_some(start..end)
    })
}

fn line_number(data: &[u8], offset: usize) -> usize {
    1 + memchr_iter(b'\n', &data[..offset]).count()
}

fn explain(data: &[u8], Fault { offset, cause }: Fault) -> ReadError {
    let start = data[offset..].iter().take_while(|&&byte| byte != b'\n').take(60);
    let start = String::from_utf8_lossy(&Vec::from_iter(start.copied())).into_owned();
    let cause = format!("{cause}: `{}`", Printable(start.trim_end()));
    ReadError::Text { line: line_number(data, offset), cause }
}

pub(super) fn read(data: &[u8], intake: &mut Intake) -> Result<(), ReadError> {
    let pieces: Vec<_> = pieces(data).collect();
    let (mut traits, skip_flat) = (Traits::default(), intake.options.skip_flat);
    for round in pieces.chunks(PIECES_PER_THREAD * rayon::current_num_threads()) {
        let parsed: Vec<_> =
            parallel::map(round, |range| parser::parse(data, range.clone(), skip_flat));
        let parsed: Vec<Piece> =
            parsed.into_iter().collect::<Result<_, _>>().map_err(|fault| explain(data, fault))?;
        parsed.iter().for_each(|piece| traits.include(&piece.traits));
        for (pair, cause) in [
            (traits.probes.zip(traits.lines), "probe-based and line-based records are mixed"),
            (traits.context.zip(traits.plain), "records with and without a [context] are mixed"),
        ] {
            if let Some((a, b)) = pair {
                let other = line_number(data, a.min(b));
                let cause = format!("{cause} (see line {other}); keep each kind in its own file");
                return Err(explain(data, Fault { offset: a.max(b), cause: cause.into() }));
            }
        }
        let names = intake.resolve(&Vec::from_iter(parsed.iter().map(|piece| &piece.names[..])));
        let batch = |(piece, names): (Piece, _)| Batch { records: piece.records, names };
        intake.add(parsed.into_iter().zip(names.iter().map(Vec::as_slice)).map(batch).collect())?;
    }
    if traits.context.or(traits.plain).is_none() {
        let cause = "the file holds no function records; check the command that wrote it";
        return Err(ReadError::Content(cause.into()));
    }
    intake.kind.context_sensitive = traits.context.is_some();
    intake.kind.probe_based = traits.probes.is_some();
    intake.kind.pre_inlined = traits.pre_inlined;
    Ok(())
}
