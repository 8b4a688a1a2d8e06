//! Telling formats apart by content, and naming the files that people mistake for profiles.

use memchr::memmem;

use super::ReadError;
use crate::format::afdo;
use crate::format::binary::{EXTENSIBLE_MAGIC, RAW_MAGIC};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Container {
    Text,
    Binary,
    Extensible,
    Afdo,
}

const INSTRUMENTATION: &str =
    "this is an instrumentation profile, not a sample profile; llvm-profdata reads it";
const UTF_16: &str = "the file is UTF-16, not UTF-8; convert it with `iconv -f UTF-16 -t UTF-8`";

const OTHER_FILES: &[(&[u8], &str)] = &[
    (b"\xfflprofi\x81", INSTRUMENTATION),
    (b"\x81rforpl\xff", INSTRUMENTATION),
    (b"\x81Rforpl\xff", INSTRUMENTATION),
    (b"\xfflprofr\x81", INSTRUMENTATION),
    (b":ir\n", INSTRUMENTATION),
    (b":fe\n", INSTRUMENTATION),
    (b":csir\n", INSTRUMENTATION),
    (b"\x81rforpm\xff", "this is a memory profile; `llvm-profdata show --memory` reads it"),
    (
        b"\x82\xe4\xd0\xb1\xf4\xc9\x94\xa8\x53",
        "this is LLVM's retired compact format; llvm-profdata 16 reads it",
    ),
    (b"\x1f\x8b", "the file is gzip-compressed; unpack it with gunzip"),
    (b"\x28\xb5\x2f\xfd", "the file is zstd-compressed; unpack it with unzstd"),
    (b"\xfd7zXZ\0", "the file is xz-compressed; unpack it with unxz"),
    (b"BZh91AY", "the file is bzip2-compressed; unpack it with bunzip2"),
    (b"PK\x03\x04", "the file is a zip archive; unpack it with unzip"),
    (b"\xff\xfe", UTF_16),
    (b"\xfe\xff", UTF_16),
    (b"\x7fELF", "this is a program, not a profile; record it with `runahead record`"),
    (b"PERFILE2", "this is perf's data, not a profile; convert it with `runahead gen --perfdata`"),
    (b"version https://git-lfs", "this is a Git LFS pointer; fetch the file with `git lfs pull`"),
];

pub(super) fn detect(data: &[u8]) -> Result<Container, ReadError> {
    let refuse = |cause: &str| Err(ReadError::Content(cause.into()));
    if data.is_empty() {
        return refuse("the file is empty; check the command that wrote it");
    }
    for (magic, container) in
        [(RAW_MAGIC, Container::Binary), (EXTENSIBLE_MAGIC, Container::Extensible)]
    {
        if data.starts_with(magic) || magic.starts_with(data) {
            return Ok(container);
        }
    }
    if let Some((_, cause)) = OTHER_FILES.iter().find(|(magic, _)| data.starts_with(magic)) {
        return refuse(cause);
    }
    let start = &data[..data.len().min(4096)];
    match start.contains(&0) {
        true if data.starts_with(afdo::MAGIC) => Ok(Container::Afdo),
        true => refuse(
            "this is not a sample profile: it is neither UTF-8 text nor a known binary format",
        ),
        false if memmem::find(start, b"\n# Func Hash:").is_some() => refuse(INSTRUMENTATION),
        false => Ok(Container::Text),
    }
}
