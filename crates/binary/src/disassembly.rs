//! Instructions as text.

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

use crate::{Code, Instruction};

/// Writes Intel syntax, with lower-case hexadecimal. AArch64 is given as words.
pub struct Disassembler(IntelFormatter);

impl Default for Disassembler {
    fn default() -> Self {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_space_after_operand_separator(true);
        options.set_first_operand_char_index(8);
        Self(formatter)
    }
}

impl Disassembler {
    /// The text of one of the instructions of `code`.
    pub fn text(&mut self, code: &Code, instruction: Instruction) -> String {
        let bytes = code.bytes(instruction.address).unwrap_or_default();
        if let Some(&word) = bytes.first_chunk().filter(|_| !code.is_x86) {
            return format!(".inst   {:#010x}", u32::from_le_bytes(word));
        }
        let options = DecoderOptions::NO_INVALID_CHECK;
        let decoded = Decoder::with_ip(64, bytes, instruction.address.0, options).decode();
        let mut text = String::new();
        self.0.format(&decoded, &mut text);
        text
    }
}
