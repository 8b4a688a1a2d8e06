//! Text for a terminal.

use std::fmt::{self, Write};

/// Displays text with its control characters escaped, so that it cannot drive the terminal.
#[derive(Debug, Clone, Copy)]
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Nearly all names pass this test, which the compiler turns into vector code.
        if self.0.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~')) {
            return f.write_str(self.0);
        }
        self.0.chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => f.write_char(c),
        })
    }
}

/// Displays a number with its noun: "1 burst", "2 bursts".
#[derive(Debug, Clone, Copy)]
pub struct Amount<'a>(pub u64, pub &'a str);

impl fmt::Display for Amount<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.0, self.1, if self.0 == 1 { "" } else { "s" })
    }
}
