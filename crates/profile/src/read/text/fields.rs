//! The numbers, locations and names within a line of a text profile.

use std::borrow::Cow;

use memchr::{memchr_iter, memchr3, memrchr};

use crate::Location;

pub(super) type Cause = Cow<'static, str>;

pub(super) const TRAILING_COMMENT: &str =
    "unexpected text after the count; a comment needs its own line";
const NO_TARGET_COUNT: &str = "a call target has no count; write NAME:COUNT";

#[inline]
pub(super) fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// The value of the leading digits, if there are any and it fits, and the rest.
#[inline]
pub(super) fn leading_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut value, mut digits) = (0u64, 0);
    while let Some(digit @ b'0'..=b'9') = text.get(digits) {
        value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
        digits += 1;
    }
    match digits {
        0 => None,
        1..20 => Some((value, &text[digits..])),
        _ => Some((str::from_utf8(&text[..digits]).ok()?.parse().ok()?, &text[digits..])),
    }
}

/// Says why `text` is not a number.
#[cold]
pub(super) fn not_a_number(text: &[u8], what: &str) -> Cause {
    let word = text.split(|&byte| is_blank(byte)).next().unwrap_or_default();
    let fault = match word {
        [] => "is missing",
        [b'-', b'0'..=b'9', ..] => "is negative",
        _ if text.contains(&b'#') => return TRAILING_COMMENT.into(),
        _ if word.iter().all(u8::is_ascii_digit) && leading_number(word).is_none() => {
            "does not fit in 64 bits"
        }
        _ => "is not an integer; write plain decimal digits",
    };
    format!("the {what} {fault}").into()
}

/// A number that is all of `text`, blanks aside.
#[inline]
pub(super) fn number(text: &[u8], what: &str) -> Result<u64, Cause> {
    match leading_number(text.trim_ascii()) {
        Some((value, [])) => Ok(value),
        _ => Err(not_a_number(text.trim_ascii(), what)),
    }
}

/// `text` before its last colon, and the number after it.
#[inline]
pub(super) fn last_number<'a>(text: &'a [u8], what: &str) -> Result<(&'a [u8], u64), Cause> {
    let colon = memrchr(b':', text).ok_or_else(|| not_a_number(&[], what))?;
    Ok((text[..colon].trim_ascii_end(), number(&text[colon + 1..], what)?))
}

/// A header's name, unless it has swallowed a comment or a number.
pub(super) fn whole_name(name: &[u8]) -> Result<&[u8], Cause> {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    if memchr_iter(b'#', name).any(|at| name[..at].last().is_some_and(|&byte| is_blank(byte))) {
        Err(TRAILING_COMMENT.into())
    } else if digits > 0 && name[..name.len() - digits].ends_with(b":") {
        Err("there is a number too many after the name".into())
    } else {
        Ok(name)
    }
}

/// A leading `OFFSET` or `OFFSET.DISCRIMINATOR`, and the rest.
#[inline]
pub(super) fn location(text: &[u8]) -> Result<(Location, &[u8]), Cause> {
    let (offset, rest) = match (leading_number(text), text) {
        (Some((offset @ ..=0xffff, rest)), _) => (offset as u32, rest),
        (_, [b'0'..=b'9', ..]) => {
            return Err("the line offset is above 65535; offsets are stored modulo 65536".into());
        }
        (_, [b'-', b'0'..=b'9', ..]) => {
            return Err("the line offset is negative; offsets are stored modulo 65536".into());
        }
        _ => return Err("expected a line offset; function headers are not indented".into()),
    };
    let [b'.', rest @ ..] = rest else { return Ok((Location::new(offset, 0), rest)) };
    leading_number(rest)
        .and_then(|(value, rest)| Some((Location::new(offset, value.try_into().ok()?), rest)))
        .ok_or_else(|| "the discriminator is not an integer that fits in 32 bits".into())
}

/// The first `NAME:COUNT` of a list, and the rest. Demangled names hold colons and spaces, so a
/// name ends at the first colon that a whole number follows.
#[inline]
pub(super) fn target(text: &[u8]) -> Result<(&[u8], u64, &[u8]), Cause> {
    if text.starts_with(b"#") {
        return Err(TRAILING_COMMENT.into());
    }
    let mut from = 0;
    loop {
        let at = from + memchr3(b':', b' ', b'\t', &text[from..]).ok_or(NO_TARGET_COUNT)?;
        if text[at] == b':' {
            let after = text[at + 1..].trim_ascii_start();
            match leading_number(after) {
                Some((count, rest)) if rest.first().is_none_or(|&byte| is_blank(byte)) => {
                    let name = text[..at].trim_ascii_end();
                    let target =
                        (!name.is_empty()).then_some((name, count, rest.trim_ascii_start()));
                    return target.ok_or_else(|| "a call target has no name".into());
                }
                _ if is_mistyped_count(after) => return Err(not_a_number(after, "call count")),
                _ => {}
            }
        } else if from == 0
            && is_whole_word(&text[..at])
            && !text[at..].trim_ascii_start().starts_with(b":")
        {
            return Err(NO_TARGET_COUNT.into());
        }
        from = at + 1;
    }
}

/// Whether `word` cannot be the start of a name with spaces.
fn is_whole_word(word: &[u8]) -> bool {
    word.starts_with(b"_Z") || word.starts_with(b"_R") || word.iter().all(u8::is_ascii_digit)
}

/// Whether `text` starts with something like `-3`, `1.5` or `7,`, rather than more of a name.
#[cold]
fn is_mistyped_count(text: &[u8]) -> bool {
    let text = text.strip_prefix(b"-").unwrap_or(text);
    let numeric = text.iter().take_while(|byte| b"0123456789.eE+_'".contains(byte)).count();
    text.first().is_some_and(u8::is_ascii_digit)
        && matches!(text.get(numeric), None | Some(b' ' | b'\t' | b',' | b';'))
}

/// Whether `name` reads back as itself wherever it is written. The format has no escapes.
pub(crate) fn reads_back(name: &[u8]) -> bool {
    let plain = |all: bool, &byte: &u8| all & matches!(byte, b'$'..=b'9' | b'A'..=b'Z' | b'_'..);
    if !name.is_empty() && name.iter().fold(true, plain) {
        return true;
    }
    let line = [name, b":1"].concat();
    name.trim_ascii() == name
        && memchr3(b'\n', b'\r', 0, name).is_none()
        && !name.starts_with(b"vtables ")
        && !(name.starts_with(b"[") && name.ends_with(b"]"))
        && memchr::memmem::find(name, b" @ ").is_none()
        && whole_name(name).is_ok()
        && target(&line).is_ok_and(|(read, ..)| read == name)
}
