//! What one program or library says about its frames and functions.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use runahead_recording::FileOffset;

use crate::elf::{Elf, Symbol};
use crate::instruction::{self, MAX_CALL_LENGTH};
use crate::rule::{Position, Rule};
use crate::tables::Tables;

/// The contents of a file, usually mapped.
pub type FileBytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// An ELF file or the vDSO. Processes and threads can share it.
pub struct CodeFile {
    elf: Elf,
    tables: Option<Tables>,
    symbols: OnceLock<Vec<Symbol>>,
}

impl CodeFile {
    /// Reads only the headers. Nothing is ever found in a file that is not x86-64 ELF.
    pub fn new(bytes: FileBytes) -> Self {
        let file = Self::without_tables(bytes);
        Self { tables: Some(Tables::new(&file.elf)), ..file }
    }

    /// The same file as if it had no unwind tables.
    pub fn without_tables(bytes: FileBytes) -> Self {
        Self { elf: Elf::new(bytes), tables: None, symbols: OnceLock::new() }
    }

    /// The function, or the split-off part of one, that holds `offset`.
    pub fn function_at(&self, offset: FileOffset) -> Option<Range<FileOffset>> {
        let address = self.elf.address_of(offset.0)?;
        let range = match self.table(address) {
            Some(table) => table.addresses(),
            None => self.symbol(address)?.addresses.clone(),
        };
        let start = offset.0.checked_sub(address.checked_sub(range.start)?)?;
        Some(FileOffset(start)..FileOffset(offset.0.checked_add(range.end.checked_sub(address)?)?))
    }

    /// Whether a function or a PLT stub starts at `offset`, so that a jump there from another
    /// function is a tail call. A `.cold` part is not a function.
    pub fn is_function_start(&self, offset: FileOffset) -> bool {
        let Some(address) = self.elf.address_of(offset.0) else { return false };
        if self.elf.is_in_stubs(address) {
            return instruction::stub_jump(self.elf.bytes_at(address), address).is_some();
        }
        let is_part = || self.symbol(address).is_some_and(|symbol| symbol.is_part);
        match self.table(address) {
            Some(table) => {
                table.addresses().start == address
                    && table.rule(address).is_some_and(|rule| rule == Rule::AT_ENTRY)
                    && !is_part()
            }
            None => {
                self.symbol(address).is_some_and(|s| s.addresses.start == address) && !is_part()
            }
        }
    }

    pub(crate) fn rule(&self, offset: FileOffset, position: Position) -> Rule {
        let Some(inside) = self.elf.address_of(position.instruction(offset.0)) else {
            return match position {
                Position::Before => Rule::Unknown,
                Position::InCall => Rule::NotAReturnAddress,
            };
        };
        let address = inside + u64::from(position == Position::InCall);
        let before = self.elf.bytes_before(address, MAX_CALL_LENGTH);
        if instruction::is_signal_return(before, self.elf.bytes_at(address)) {
            return Rule::SignalReturn;
        }
        if position == Position::InCall && instruction::calls_ending(before, address).count() == 0 {
            return Rule::NotAReturnAddress;
        }
        self.table(inside).and_then(|table| table.rule(inside)).unwrap_or(Rule::Unknown)
    }

    fn table(&self, address: u64) -> Option<crate::tables::Table<'_>> {
        self.tables.as_ref()?.find(&self.elf, address)
    }

    fn symbol(&self, address: u64) -> Option<&Symbol> {
        let symbols = self.symbols.get_or_init(|| self.elf.symbols());
        let symbol = symbols[..symbols.partition_point(|s| s.addresses.start <= address)].last()?;
        (symbol.addresses.start == address || address < symbol.addresses.end).then_some(symbol)
    }
}
