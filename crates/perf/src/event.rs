//! What both parsers produce.

/// The process id under which perf files the kernel's mappings.
pub(crate) const KERNEL: u32 = u32::MAX;

/// For a sample whose input tells neither its period nor its frequency: perf's default of 4 kHz.
pub(crate) const USUAL_NANOSECONDS: u64 = 250_000;

#[derive(Debug)]
pub(crate) enum Event {
    Sample(RawSample),
    Map(Map),
    Fork {
        parent: u32,
        child: u32,
    },
    Exec {
        pid: u32,
    },
    /// A script may name only the thread of a sample.
    Thread {
        pid: u32,
        tid: u32,
    },
}

/// Code that was mapped into a process.
#[derive(Debug)]
pub(crate) struct Map {
    pub pid: u32,
    pub start: u64,
    pub length: u64,
    pub offset: u64,
    pub path: Vec<u8>,
    pub build_id: Option<Vec<u8>>,
}

/// A sample at run-time addresses.
#[derive(Debug, Default)]
pub(crate) struct RawSample {
    pub pid: Option<u32>,
    pub ip: Option<u64>,
    pub stack: Vec<u64>,
    /// The file that a script names beside an entry of `stack`, by the entry's index.
    pub files: Vec<(usize, Vec<u8>)>,
    /// Source and target, newest first.
    pub branches: Vec<[u64; 2]>,
    pub count: u64,
    pub nanoseconds: u64,
    /// Equal for the samples of one kind of event.
    pub event: u64,
}

/// Older versions of perf pad every build id to 20 bytes with zeros.
pub(crate) fn without_padding(mut id: &[u8]) -> &[u8] {
    while let Some((start, [0, 0, 0, 0])) = id.split_last_chunk() {
        id = start;
    }
    id
}
