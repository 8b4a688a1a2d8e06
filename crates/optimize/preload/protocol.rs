//! What the preloaded library and the wrapper agree on.

use core::ffi::CStr;

/// The variable that names the wrapper. Without it, nothing is diverted.
pub const WRAPPER: &CStr = c"RUNAHEAD_WRAPPER";
/// The variable that tells the wrapper which program it runs in place of.
pub const DIVERTED: &CStr = c"RUNAHEAD_DIVERTED";

/// Why a program is diverted.
#[derive(Debug, PartialEq)]
pub enum Role {
    /// It is a C or C++ compiler's driver.
    Compiler,
    /// It would have another process compile, out of our reach.
    Launcher,
}

/// The role of the program at `path`, such as `/usr/bin/x86_64-linux-gnu-g++-12`.
pub fn role(path: &[u8]) -> Option<Role> {
    let name = path.rsplit(|&byte| byte == b'/').next()?;
    let is_version = |part: &[u8]| part.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
    match name.rsplit(|&byte| byte == b'-').find(|part| !is_version(part))? {
        b"cc" | b"c++" | b"gcc" | b"g++" | b"clang" | b"clang++" => Some(Role::Compiler),
        b"sccache" | b"distcc" | b"icecc" => Some(Role::Launcher),
        _ => None,
    }
}
