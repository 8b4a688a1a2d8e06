//! Builds records from the lines of a text profile.

use std::ops::Range;

use memchr::{memchr_iter, memchr2, memrchr};

use super::fields::{self, Cause, is_blank, last_number, leading_number, not_a_number, number};
use crate::read::intake::{Records, Spelling};
use crate::{
    Attributes, Context, Frame, Inlinee, Line, Location, MAX_DEPTH, Name, Samples, Target,
};

/// Concatenated files can have one at any header.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What is wrong with the line that starts at `offset`.
pub(super) struct Fault {
    pub offset: usize,
    pub cause: Cause,
}

/// Where the first record of each kind starts.
#[derive(Default)]
pub(super) struct Traits {
    pub context: Option<usize>,
    pub plain: Option<usize>,
    pub probes: Option<usize>,
    pub lines: Option<usize>,
    pub pre_inlined: bool,
}

impl Traits {
    pub fn include(&mut self, later: &Self) {
        self.context = self.context.or(later.context);
        self.plain = self.plain.or(later.plain);
        self.probes = self.probes.or(later.probes);
        self.lines = self.lines.or(later.lines);
        self.pre_inlined |= later.pre_inlined;
    }
}

#[derive(Default)]
pub(super) struct Piece<'a> {
    pub records: Records,
    /// Every occurrence of a name.
    pub names: Vec<Spelling<'a>>,
    pub traits: Traits,
}

/// A function or inlinee whose lines are being read.
struct Open {
    /// The indentation of its own line. Lines that are indented further belong to it.
    indent: usize,
    location: Location,
    name: Name,
    samples: Samples,
    has_checksum: bool,
    /// Where its items start in the parser's lists of lines, targets and inlinees.
    starts: [usize; 3],
}

#[derive(Default)]
struct Parser<'a> {
    piece: Piece<'a>,
    skip_flat: bool,
    /// The offset of the current function's header, its callers, and whether to leave it out.
    header: usize,
    callers: Vec<Frame>,
    skipped: bool,
    open: Vec<Open>,
    // The items of all open records, so that each list is allocated once, at its final size.
    lines: Vec<Line>,
    targets: Vec<Target>,
    inlinees: Vec<Inlinee>,
}

pub(super) fn parse(data: &[u8], range: Range<usize>, skip_flat: bool) -> Result<Piece<'_>, Fault> {
    let mut parser = Parser { skip_flat, ..Parser::default() };
    let mut offset = range.start;
    for end in memchr_iter(b'\n', &data[range.clone()]).chain([range.len()]) {
        let end = range.start + end;
        parser.line(&data[offset..end], offset).map_err(|cause| Fault { offset, cause })?;
        offset = end + 1;
    }
    parser.close_to(0);
    Ok(parser.piece)
}

impl<'a> Parser<'a> {
    #[inline]
    fn line(&mut self, line: &'a [u8], offset: usize) -> Result<(), Cause> {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii_end();
        let indent = line.iter().take_while(|&&byte| byte == b' ').count();
        let text = &line[indent..];
        match text.first() {
            None | Some(b'#') => return Ok(()),
            Some(b'\t') if text.trim_ascii_start().starts_with(b"#") => return Ok(()),
            Some(b'\t') => return Err("indented with a tab; nesting needs spaces".into()),
            _ => self.close_to(indent),
        }
        match text[0] {
            _ if indent == 0 => self.header(text, offset).map_err(|cause| bad_header(text, cause)),
            _ if self.open.is_empty() => {
                Err("a sample line comes before any function header; headers are not indented"
                    .into())
            }
            b'!' => self.metadata(text),
            _ => self.sample(text, indent),
        }
    }

    #[inline]
    fn name(&mut self, text: &'a [u8]) -> Result<Name, Cause> {
        if text.is_empty() {
            return Err("the function name is missing".into());
        }
        self.piece.names.push(Spelling::Text(text));
        Ok(Name(self.piece.names.len() as u32 - 1))
    }

    fn open(&mut self, indent: usize, location: Location, name: Name, total: u64) -> &mut Samples {
        let starts = [self.lines.len(), self.targets.len(), self.inlinees.len()];
        let samples = Samples { total, ..Samples::default() };
        self.open.push(Open { indent, location, name, samples, has_checksum: false, starts });
        &mut self.innermost().samples
    }

    fn innermost(&mut self) -> &mut Open {
        self.open.last_mut().expect("a header has been read")
    }

    /// Ends the records that a line with this indentation is not part of.
    #[inline]
    fn close_to(&mut self, indent: usize) {
        while let Some(open) = self.open.pop_if(|open| open.indent >= indent) {
            self.close(open);
        }
    }

    fn close(&mut self, Open { location, name, mut samples, has_checksum, starts, .. }: Open) {
        samples.lines = self.lines.split_off(starts[0]);
        samples.targets = self.targets.split_off(starts[1]);
        samples.inlinees.0 = self.inlinees.split_off(starts[2]);
        if !self.open.is_empty() {
            return self.inlinees.push(Inlinee { location, name, samples });
        }
        let traits = &mut self.piece.traits;
        if samples.checksum != 0 {
            traits.probes.get_or_insert(self.header);
        } else if !has_checksum {
            traits.lines.get_or_insert(self.header);
        }
        if !self.skipped {
            self.piece.records.push((Context { callers: self.callers[..].into(), name }, samples));
        }
    }

    fn header(&mut self, text: &'a [u8], offset: usize) -> Result<(), Cause> {
        if memchr2(b'\r', 0, text).is_some() {
            return Err("the line holds a lone carriage return or a NUL; save the file as UTF-8 with LF line ends".into());
        }
        let (rest, head) = last_number(text, "head count")?;
        let (mut name, total) = last_number(rest, "total")?;
        (self.header, self.skipped) = (offset, false);
        self.callers.clear();
        if let [b'[', context @ .., b']'] = name {
            self.piece.traits.context.get_or_insert(offset);
            name = self.read_callers(context)?;
        } else if name.starts_with(b"[") && !name.contains(&b']') {
            return Err("the context has no closing bracket".into());
        } else {
            self.piece.traits.plain.get_or_insert(offset);
        }
        let name = self.name(fields::whole_name(name)?)?;
        self.open(0, Location::default(), name, total).head = head;
        Ok(())
    }

    /// Reads the callers in `a:1 @ b:2.3 @ c`, and returns the last name.
    fn read_callers(&mut self, context: &'a [u8]) -> Result<&'a [u8], Cause> {
        let mut start = 0;
        for at in memchr_iter(b'@', context) {
            let text = context[start..at].trim_ascii();
            let site =
                memrchr(b':', text).map(|colon| (colon, text[colon + 1..].trim_ascii_start()));
            let (name, location) = match site {
                Some((colon, site @ [b'0'..=b'9' | b'-', ..])) => match fields::location(site)? {
                    (location, []) => (text[..colon].trim_ascii_end(), location),
                    _ => return Err("a caller's location is not OFFSET[.DISCRIMINATOR]".into()),
                },
                _ if context[at.saturating_sub(1)..].starts_with(b" @ ") => {
                    (text, Location::default())
                }
                // Part of a name, as in `memcpy@plt`.
                _ => continue,
            };
            let name = self.name(name)?;
            self.callers.push(Frame { name, location });
            start = at + 1;
        }
        if self.callers.len() >= MAX_DEPTH {
            return Err(format!("the context has more than {MAX_DEPTH} frames").into());
        }
        Ok(context[start..].trim_ascii())
    }

    #[inline]
    fn sample(&mut self, text: &'a [u8], indent: usize) -> Result<(), Cause> {
        let (location, rest) = fields::location(text)?;
        let [b':', rest @ ..] = rest.trim_ascii_start() else {
            return Err("expected a colon after the line offset".into());
        };
        let rest = rest.trim_ascii_start();
        match (leading_number(rest), rest) {
            (Some((count, after)), _) if after.first().is_none_or(|&byte| is_blank(byte)) => {
                self.lines.push(Line { location, count });
                self.read_targets(location, after)
            }
            // An inlinee that is named by its hash.
            (Some((_, [b':', ..])), _) => self.inlinee(rest, location, indent),
            (_, [] | [b'0'..=b'9' | b'#', ..] | [b'-' | b'+' | b'.', b'0'..=b'9', ..]) => {
                Err(not_a_number(rest, "count"))
            }
            (_, [b'v', b't', b'a', b'b', b'l', b'e', b's', b' ' | b'\t', list @ ..]) => {
                let start = self.targets.len();
                self.read_targets(location, list)?;
                let vtables = self.targets.split_off(start);
                self.innermost().samples.vtables.extend(vtables);
                Ok(())
            }
            _ => self.inlinee(rest, location, indent),
        }
    }

    #[inline]
    fn read_targets(&mut self, location: Location, list: &'a [u8]) -> Result<(), Cause> {
        let mut list = list.trim_ascii_start();
        while !list.is_empty() {
            let (name, count, rest) = fields::target(list)?;
            let name = self.name(name)?;
            self.targets.push(Target { location, name, count });
            list = rest;
        }
        Ok(())
    }

    fn inlinee(&mut self, text: &'a [u8], location: Location, indent: usize) -> Result<(), Cause> {
        if self.open.len() > MAX_DEPTH {
            return Err(format!("inlinees are nested more than {MAX_DEPTH} deep").into());
        }
        let (name, total, rest) = fields::target(text)
            .map_err(|cause| last_number(text, "inlinee's total").err().unwrap_or(cause))?;
        match rest.first() {
            None => {}
            Some(b'#') => return Err(fields::TRAILING_COMMENT.into()),
            Some(_) => return Err("the count is missing before the call targets".into()),
        }
        let name = self.name(name)?;
        self.open(indent, location, name, total);
        Ok(())
    }

    fn metadata(&mut self, text: &[u8]) -> Result<(), Cause> {
        if let Some(value) = text.strip_prefix(b"!CFGChecksum:") {
            let (checksum, open) = (number(value, "checksum")?, self.innermost());
            if open.has_checksum && open.samples.checksum != checksum {
                return Err(
                    "the function already has another checksum; check the indentation".into()
                );
            }
            (open.samples.checksum, open.has_checksum) = (checksum, true);
        } else if let Some(value) = text.strip_prefix(b"!Attributes:") {
            let attributes = u32::try_from(number(value, "set of attributes")?)
                .map_err(|_| "the attributes do not fit in 32 bits")?;
            self.piece.traits.pre_inlined |= attributes & Attributes::SHOULD_BE_INLINED != 0;
            self.innermost().samples.attributes |= attributes;
        } else if text == b"!Flat" {
            self.skipped |= self.skip_flat && self.open.len() == 1;
        } else {
            return Err(
                "unknown metadata; expected !CFGChecksum: N, !Attributes: N or !Flat".into()
            );
        }
        Ok(())
    }
}

#[cold]
fn bad_header(text: &[u8], cause: Cause) -> Cause {
    let is_sample = matches!(fields::location(text), Ok((_, [b':', b' ', ..])));
    if (is_sample || text[0] == b'!') && !text.contains(&b'\r') {
        "the line is not indented; only function headers start in the first column".into()
    } else if text.starts_with("\u{a0}".as_bytes()) {
        "indented with a no-break space; nesting needs plain spaces".into()
    } else {
        format!("{cause} (a function header is NAME:TOTAL:HEAD)").into()
    }
}
