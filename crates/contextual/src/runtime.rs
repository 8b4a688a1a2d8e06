//! The runtime that instrumented programs link. Its source is in `crates/contextual-runtime`.

use crate::Version;

/// The symbols that pull the runtime into a link.
const SYMBOLS: [&str; 10] = [
    "__llvm_ctx_profile_callsite",
    "__llvm_ctx_profile_current_context_root",
    "__llvm_ctx_profile_expected_callee",
    "__llvm_ctx_profile_fetch",
    "__llvm_ctx_profile_free",
    "__llvm_ctx_profile_get_context",
    "__llvm_ctx_profile_release_context",
    "__llvm_ctx_profile_start_collection",
    "__llvm_ctx_profile_start_context",
    "runahead_ctx_write",
];
const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";
const MEMBER_HEADER_SIZE: usize = 60;

/// The runtime for one of LLVM's interfaces.
#[derive(Debug, Clone, Copy)]
pub struct Runtime(&'static [u8]);

impl Runtime {
    /// The runtime for the releases that use `version`. There is one only on x86-64 Linux.
    pub fn new(version: Version) -> Option<Self> {
        let object: &[u8] = match version {
            Version::One => include_bytes!(concat!(env!("OUT_DIR"), "/runtime19.o")),
            Version::Four => include_bytes!(concat!(env!("OUT_DIR"), "/runtime21.o")),
        };
        (!object.is_empty()).then_some(Self(object))
    }

    /// As an object file, which may stand anywhere in a link command.
    pub fn object(self) -> &'static [u8] {
        self.0
    }

    /// As a static library: an index of symbols, then the object.
    pub fn archive(self) -> Vec<u8> {
        let mut names: Vec<u8> = SYMBOLS.iter().flat_map(|name| name.bytes().chain([0])).collect();
        names.resize(names.len().next_multiple_of(2), 0);
        let index_size = 4 * (1 + SYMBOLS.len()) + names.len();
        let object_offset = (ARCHIVE_MAGIC.len() + MEMBER_HEADER_SIZE + index_size) as u32;
        let count = (SYMBOLS.len() as u32).to_be_bytes();
        let index =
            [&count[..], &object_offset.to_be_bytes().repeat(SYMBOLS.len()), &names].concat();

        let mut archive = ARCHIVE_MAGIC.to_vec();
        for (name, contents) in [("/", &index[..]), ("runahead_ctx.o/", self.0)] {
            let (time, owner, mode, size) = (0, 0, 644, contents.len());
            let header = format!("{name:16}{time:<12}{owner:<6}{owner:<6}{mode:<8}{size:<10}`\n");
            archive.extend([header.as_bytes(), contents, &b"\n"[..size % 2]].concat());
        }
        archive
    }
}
