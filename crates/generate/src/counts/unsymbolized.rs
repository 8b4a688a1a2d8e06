//! llvm-profgen's unsymbolized profile: counts as text.
//!
//! ```text
//! [CONTEXT]         only with contexts; the lines below it are indented
//! 2                 the number of ranges
//! 1130-1147:85      hexadecimal addresses, a decimal count
//! 1150-1150:3
//! 1                 the number of branches
//! 1147->1130:84
//! ```

use std::io::{self, Write};
use std::iter::Peekable;

use runahead_binary::{Binary, LinkedAddress};
use runahead_files::Printable;
use runahead_profile::{Context, Frame, Location, Names};

use super::{Branch, Contexts, Counted, Counts, NamedContexts, Range};
use crate::Error;
use crate::paths::{PathId, Paths};

/// What the addresses in an unsymbolized profile count from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Nothing: they are linked addresses.
    Zero,
    /// The page of the first executable segment.
    CodeSegment,
    /// The page of the first segment.
    FirstSegment,
}

impl Origin {
    fn address(self, binary: &Binary) -> u64 {
        let segment = match self {
            Self::Zero => None,
            Self::CodeSegment => binary.layout().code_segments().next(),
            Self::FirstSegment => binary.layout().segments().first(),
        };
        segment.map_or(0, |segment| segment.span.start.0 & !0xfff)
    }
}

/// The lines that are not blank, trimmed, with their numbers.
struct Lines<'t, I: Iterator<Item = (usize, &'t str)>> {
    rest: Peekable<I>,
    number: usize,
}

impl<'t, I: Iterator<Item = (usize, &'t str)>> Lines<'t, I> {
    fn parse<T>(
        &mut self,
        expected: &'static str,
        parse: impl FnOnce(&'t str) -> Option<T>,
    ) -> Result<T, Error> {
        let line = self.rest.next();
        self.number = line.map_or(self.number + 1, |line| line.0);
        line.and_then(|line| parse(line.1)).ok_or_else(|| Error::Syntax {
            line: self.number,
            expected,
            found: line.map(|line| line.1.chars().take(60).collect()),
        })
    }

    /// A length, then that many lines of two addresses and a count.
    fn list(
        &mut self,
        [length, item]: [&'static str; 2],
        separator: &str,
        mut add: impl FnMut(u64, u64, u64),
    ) -> Result<(), Error> {
        for _ in 0..self.parse(length, |line| line.parse::<u64>().ok())? {
            self.parse(item, |line| {
                let (addresses, count) = line.split_once(':')?;
                let (first, second) = addresses.split_once(separator)?;
                add(hexadecimal(first)?, hexadecimal(second)?, count.trim().parse().ok()?);
                Some(())
            })?;
        }
        Ok(())
    }
}

fn hexadecimal(text: &str) -> Option<u64> {
    let text = text.trim();
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok()
}

fn named_frame(text: &str, names: &mut Names) -> Frame {
    let located = text.rsplit_once(':').and_then(|(name, place)| {
        let (offset, discriminator) = place.split_once('.').unwrap_or((place, "0"));
        Some((name, Location::new(offset.parse().ok()?, discriminator.parse().ok()?)))
    });
    let (name, location) = located.unwrap_or((text, Location::default()));
    Frame { name: names.intern(name), location }
}

impl Contexts {
    /// Adds the context of a `[…]` line. The first one that is not empty decides the kind.
    fn parse(&mut self, line: &str, origin: u64) -> Option<PathId> {
        let text = line.strip_prefix('[')?.strip_suffix(']')?.trim();
        if text.is_empty() {
            return Some(PathId::EMPTY);
        }
        if let Self::None = self {
            *self = match text.starts_with("0x") {
                true => Self::Calls(Paths::default()),
                false => Self::Named(NamedContexts::default()),
            };
        }
        let mut frames = text.split(" @ ");
        match self {
            Self::Calls(calls) => frames.try_fold(PathId::EMPTY, |path, call| {
                Some(calls.child(path, LinkedAddress(hexadecimal(call)?.wrapping_add(origin))))
            }),
            Self::Named(NamedContexts { names, paths, .. }) if !text.starts_with("0x") => {
                Some(paths.extend(PathId::EMPTY, frames.map(|frame| named_frame(frame, names))))
            }
            _ => None,
        }
    }

    fn display(&self, path: PathId, origin: u64) -> String {
        match self {
            Self::None => String::new(),
            Self::Calls(calls) => {
                let calls = calls
                    .to_vec(path)
                    .into_iter()
                    .map(|call| format!("{:#x}", call.0.wrapping_sub(origin)));
                Vec::from_iter(calls).join(" @ ")
            }
            Self::Named(NamedContexts { names, paths, .. }) => {
                let Some((callers, own)) = paths.split(path) else { return String::new() };
                Context { callers: paths.to_vec(callers).into(), name: own.name }.display(names)
            }
        }
    }
}

impl Counts {
    /// Reads an unsymbolized profile of `binary`. Several written one after another add up.
    pub fn from_unsymbolized(text: &str, binary: &Binary, origin: Origin) -> Result<Self, Error> {
        let origin = origin.address(binary);
        let address = |offset: u64| LinkedAddress(offset.wrapping_add(origin));
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let rest = (1..).zip(lines).filter(|line| !line.1.is_empty()).peekable();
        let mut lines = Lines { rest, number: 0 };
        let has_contexts = lines.rest.peek().is_some_and(|line| line.1.starts_with('['));
        let mut counts = Self::default();
        loop {
            let context = match has_contexts {
                true => lines.parse("a context of the file's kind in brackets", |line| {
                    counts.contexts.parse(line, origin)
                })?,
                false => PathId::EMPTY,
            };
            lines.list(
                ["the number of ranges", "a range, START-END:COUNT"],
                "-",
                |first, last, count| {
                    let item = Range { first: address(first), last: address(last) };
                    counts.ranges.push(Counted { context, item, count });
                },
            )?;
            lines.list(
                ["the number of branches", "a branch, FROM->TO:COUNT"],
                "->",
                |from, to, count| {
                    let item = Branch { from: address(from), to: address(to) };
                    counts.branches.push(Counted { context, item, count });
                },
            )?;
            if lines.rest.peek().is_none() {
                break;
            }
        }
        if has_contexts && !counts.has_contexts() {
            counts.contexts = Contexts::Calls(Paths::default());
        }
        counts.consolidate();
        Ok(counts)
    }

    /// Writes the counts as an unsymbolized profile of `binary`.
    pub fn write_unsymbolized(
        &self,
        binary: &Binary,
        origin: Origin,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let origin = origin.address(binary);
        let offset = |address: LinkedAddress| address.0.wrapping_sub(origin);
        let mut blocks: Vec<_> = self
            .by_context()
            .map(|(context, ranges, branches)| {
                (self.contexts.display(context, origin), ranges, branches)
            })
            .collect();
        blocks.sort_by(|a, b| a.0.cmp(&b.0));
        let indent = if self.has_contexts() { "  " } else { "" };
        for (context, ranges, branches) in blocks {
            if self.has_contexts() {
                writeln!(out, "[{}]", Printable(&context))?;
            }
            writeln!(out, "{indent}{}", ranges.len())?;
            for &Counted { item: Range { first, last }, count, .. } in ranges {
                writeln!(out, "{indent}{:x}-{:x}:{count}", offset(first), offset(last))?;
            }
            writeln!(out, "{indent}{}", branches.len())?;
            for &Counted { item: Branch { from, to }, count, .. } in branches {
                writeln!(out, "{indent}{:x}->{:x}:{count}", offset(from), offset(to))?;
            }
        }
        Ok(())
    }
}
