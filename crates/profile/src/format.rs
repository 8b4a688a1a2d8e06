//! The file formats, and the constants that their readers and writers share.

/// A format that can be written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    /// LLVM's text.
    Text,
    /// LLVM's raw binary.
    Binary,
    /// LLVM's extensible binary, the only one that holds everything.
    #[default]
    ExtBinary,
    /// GCC's AutoFDO, version 2.
    Afdo2,
    /// GCC's AutoFDO, version 3.
    Afdo3,
}

impl Format {
    /// What `--format` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Binary => "binary",
            Self::ExtBinary => "extbinary",
            Self::Afdo2 => "afdo2",
            Self::Afdo3 => "afdo3",
        }
    }
}

pub(crate) mod binary {
    /// "SPROF42" and a format byte, as LEB128.
    pub const RAW_MAGIC: &[u8] = b"\xff\xe5\xd0\xb1\xf4\xc9\x94\xa8\x53";
    pub const EXTENSIBLE_MAGIC: &[u8] = b"\x84\xe4\xd0\xb1\xf4\xc9\x94\xa8\x53";
    pub const VERSION: u64 = 103;
}

/// Section types of the extensible binary, each followed by its flags.
pub(crate) mod section {
    pub const COMPRESSED: u64 = 1;
    pub const FLAT: u64 = 2;

    pub const SUMMARY: u64 = 1;
    pub const PARTIAL: u64 = 1 << 32;
    pub const CONTEXT_SENSITIVE: u64 = 2 << 32;
    pub const FLOW_SENSITIVE: u64 = 4 << 32;
    pub const PRE_INLINED: u64 = 0x10 << 32;
    pub const HAS_VTABLES: u64 = 0x20 << 32;

    pub const NAMES: u64 = 2;
    pub const MD5: u64 = 1 << 32;
    pub const FIXED_LENGTH: u64 = 2 << 32;
    pub const UNIQUE_SUFFIXES: u64 = 4 << 32;

    pub const SYMBOLS: u64 = 3;

    pub const OFFSETS: u64 = 4;
    pub const ORDERED: u64 = 1 << 32;

    pub const METADATA: u64 = 5;
    pub const PROBE_BASED: u64 = 1 << 32;
    pub const HAS_ATTRIBUTES: u64 = 2 << 32;

    pub const CONTEXTS: u64 = 6;

    pub const PROFILES: u64 = 32;
}

pub(crate) mod afdo {
    pub const MAGIC: &[u8] = b"adcg";
    pub const SUMMARY: u32 = 0xa800_0000;
    pub const NAMES: u32 = 0xaa00_0000;
    pub const FUNCTIONS: u32 = 0xac00_0000;
    pub const MODULES: u32 = 0xae00_0000;
    pub const WORKING_SET: u32 = 0xaf00_0000;
    /// The kind of value histogram that holds call targets.
    pub const INDIRECT_CALL: u32 = 7;
    pub const NO_FILE: u32 = u32::MAX;
}
