//! Paths and messages, built without allocation.

use core::ffi::CStr;

use crate::system::{self, Errno};

pub const MAX_PATH: usize = 4096;
const STANDARD_ERROR: usize = 2;

#[derive(Clone)]
pub struct Text {
    bytes: [u8; MAX_PATH],
    /// Past the end of `bytes` if something did not fit.
    length: usize,
}

impl Text {
    pub fn new(start: &[u8]) -> Self {
        let mut text = Self { bytes: [0; MAX_PATH], length: 0 };
        text.push(start);
        text
    }

    pub fn push(&mut self, bytes: &[u8]) -> &mut Self {
        for &byte in bytes {
            if let Some(room) = self.bytes.get_mut(self.length) {
                *room = byte;
            }
            self.length += 1;
        }
        self
    }

    pub fn push_number(&mut self, number: u64) -> &mut Self {
        for place in (0..=number.max(1).ilog10()).rev() {
            self.push(&[b'0' + (number / 10u64.pow(place) % 10) as u8]);
        }
        self
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.min(MAX_PATH)]
    }

    pub fn as_path(&self) -> Result<&CStr, Errno> {
        CStr::from_bytes_until_nul(&self.bytes).map_err(|_| Errno::NAME_TOO_LONG)
    }
}

/// Prints a line on standard error.
pub fn warn(parts: &[&[u8]]) {
    let mut line = Text::new(b"runahead: contextual profile: ");
    for &byte in parts.iter().copied().flatten() {
        line.push(&[if byte.is_ascii_control() { b'?' } else { byte }]);
    }
    let _ = system::write_all(STANDARD_ERROR, line.push(b"\n").as_bytes());
}

/// Ends the program with a message.
#[cold]
pub fn fail(message: &[u8]) -> ! {
    warn(&[message]);
    system::exit(1)
}

pub fn parse_number(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(core::str::from_utf8(digits).ok()?, radix).ok()
}
