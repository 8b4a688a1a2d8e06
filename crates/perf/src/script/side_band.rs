//! The lines of `--show-mmap-events` and `--show-task-events`.

use memchr::memmem;

use super::line::{Line, decimal, leading_hex};
use crate::event::{Event, Map, without_padding};

pub(super) const PREFIX: &[u8] = b"PERF_RECORD_";

/// `text` is what follows [`PREFIX`].
pub(super) fn parse(text: &[u8]) -> Line<'static> {
    let parsed = if let Some(rest) = text.strip_prefix(b"MMAP") {
        map(rest)
    } else if let Some(rest) = text.strip_prefix(b"FORK(") {
        fork(rest)
    } else if let Some(rest) = text.strip_prefix(b"COMM") {
        command(rest)
    } else {
        Some(Line::Ignored)
    };
    parsed.unwrap_or(Line::Unknown)
}

fn split<'a>(text: &'a [u8], separator: &str) -> Option<(&'a [u8], &'a [u8])> {
    let at = memmem::find(text, separator.as_bytes())?;
    Some((&text[..at], &text[at + separator.len()..]))
}

fn id(text: &[u8]) -> Option<u32> {
    decimal::<i32>(text).map(|id| id as u32)
}

/// perf writes 0 without the prefix.
fn number(text: &[u8]) -> Option<(u64, &[u8])> {
    leading_hex(text.strip_prefix(b"0x").unwrap_or(text))
}

/// `2 pid/tid: [0xSTART(0xLENGTH) @ 0xOFFSET device inode or <build id>]: r-xp path`
fn map(text: &[u8]) -> Option<Line<'static>> {
    let (pid, rest) = split(split(text, " ")?.1, "/")?;
    let (start, rest) = number(split(rest, "[")?.1)?;
    let (length, rest) = number(rest.strip_prefix(b"(")?)?;
    let (offset, rest) = number(rest.strip_prefix(b") @ ")?)?;
    let (identity, rest) = split(rest, "]: ")?;
    let (protection, path) = split(rest, " ")?;
    if !protection.contains(&b'x') {
        return Some(Line::Ignored);
    }
    let build_id = identity.strip_prefix(b" <").and_then(|id| {
        let bytes = id.strip_suffix(b">")?.chunks(2).map(|pair| Some(leading_hex(pair)?.0 as u8));
        Some(without_padding(&bytes.collect::<Option<Vec<_>>>()?).to_vec())
    });
    let map = Map { pid: id(pid)?, start, length, offset, path: path.to_vec(), build_id };
    Some(Line::Change(Event::Map(map)))
}

/// `pid:tid):(parent pid:parent tid)`
fn fork(text: &[u8]) -> Option<Line<'static>> {
    let (own, parent) = split(text, "):(")?;
    let (pid, tid) = split(own, ":")?;
    let (pid, tid, parent) = (id(pid)?, id(tid)?, id(split(parent, ":")?.0)?);
    let is_thread = pid == parent;
    Some(Line::Change(if is_thread {
        Event::Thread { pid, tid }
    } else {
        Event::Fork { parent, child: pid }
    }))
}

/// ` exec: name:pid/tid`, or the same without ` exec`.
fn command(text: &[u8]) -> Option<Line<'static>> {
    let (pid, tid) = split(text.rsplit(|&byte| byte == b':').next()?, "/")?;
    let (pid, tid, is_exec) = (id(pid)?, id(tid)?, text.starts_with(b" exec"));
    Some(Line::Change(if is_exec { Event::Exec { pid } } else { Event::Thread { pid, tid } }))
}
