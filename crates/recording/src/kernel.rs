//! How a recording names the code of the Linux kernel.
//!
//! perf knows no file offsets for the kernel, only where one of its symbols was. So each such symbol
//! has an offset far beyond any file, and code is named by its distance from there.

use crate::FileOffset;

/// The path of the kernel's module.
pub const NAME: &str = "[kernel.kallsyms]";

/// The symbols that perf locates a kernel by.
pub const ANCHORS: [(&str, FileOffset); 2] =
    [("_text", FileOffset(1 << 48)), ("_stext", FileOffset(2 << 48))];
