//! What one program or library says about its frames and functions.

use std::ops::Range;
use std::sync::Arc;

use runahead_recording::FileOffset;

use crate::elf::Elf;
use crate::instruction::{self, MAX_CALL_LENGTH};
use crate::rule::{Position, Rule};
use crate::tables::{Table, Tables};
use crate::walk::{self, Walker};

/// The contents of a file, usually mapped.
pub type FileBytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// An ELF file or the vDSO. Processes and threads can share it.
pub struct CodeFile {
    elf: Elf,
    tables: Option<Tables>,
    walker: Walker,
}

impl CodeFile {
    /// Reads only the headers. Nothing is ever found in a file that is not x86-64 ELF.
    pub fn new(bytes: FileBytes) -> Self {
        let file = Self::without_tables(bytes);
        Self { tables: Some(Tables::new(&file.elf)), ..file }
    }

    /// The same file as if it had no unwind tables.
    pub fn without_tables(bytes: FileBytes) -> Self {
        Self { elf: Elf::new(bytes), tables: None, walker: Walker::default() }
    }

    /// The function, or the split-off part of one, that holds `offset`.
    pub fn function_at(&self, offset: FileOffset) -> Option<Range<FileOffset>> {
        let address = self.elf.address_of(offset.0)?;
        let range = match self.table(address) {
            Some(table) => table.addresses(),
            None if self.elf.is_in_stubs(address) => return None,
            None => match self.elf.symbol_at(address) {
                Some(symbol) if !symbol.addresses.is_empty() => symbol.addresses.clone(),
                _ => self.walker.region(&self.elf, address),
            },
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
        let symbol = || self.elf.symbol_at(address);
        if let Some(table) = self.table(address) {
            table.addresses().start == address
                && table.rule(address) == Some(Rule::at_depth(0))
                && !symbol().is_some_and(|symbol| symbol.is_part)
        } else if let Some(symbol) = symbol() {
            symbol.addresses.start == address && !symbol.is_part
        } else {
            self.walker.is_entry(&self.elf, address)
        }
    }

    /// Whether `offset` is in a procedure linkage table.
    pub fn is_stub(&self, offset: FileOffset) -> bool {
        self.elf.address_of(offset.0).is_some_and(|address| self.elf.is_in_stubs(address))
    }

    /// How far from `offset` the call that ends there leads, if it is direct and not to a stub.
    pub(crate) fn direct_callee(&self, offset: FileOffset) -> Option<u64> {
        let address = self.elf.address_of(offset.0)?;
        let call = self.elf.calls_ending(address).find(|call| call.is_call_near())?;
        let callee = Some(call.near_branch64()).filter(|&callee| !self.elf.is_in_stubs(callee))?;
        Some(callee.wrapping_sub(address))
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
        if position == Position::InCall && self.elf.calls_ending(address).next().is_none() {
            let is_planted = walk::is_coroutine_exit(&self.elf, address);
            return if is_planted { Rule::CoroutineExit } else { Rule::NotAReturnAddress };
        }
        let from_table = self.table(inside).and_then(|table| {
            // Assembly often opens a table and then describes none of its pushes, as glibc's
            // `__mpn_addmul_1` does.
            let is_blank =
                || table.has_one_row() && walk::has_prologue(&self.elf, table.addresses().start);
            table.rule(inside).filter(|rule| *rule != Rule::at_depth(0) || !is_blank())
        });
        from_table.unwrap_or_else(|| self.walker.rule(&self.elf, address, position))
    }

    fn table(&self, address: u64) -> Option<Table<'_>> {
        self.tables.as_ref()?.find(&self.elf, address)
    }
}
