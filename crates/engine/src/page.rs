//! The guest's memory, as the engine asks for it.

/// The unit in which memory is copied.
pub const PAGE_SIZE: usize = 4096;

/// The contents of one page.
pub type Page = [u8; PAGE_SIZE];

/// The start of the page that holds `address`.
pub(crate) const fn page_of(address: u64) -> u64 {
    address & !(PAGE_SIZE as u64 - 1)
}

/// What the guest may do with a page.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rights(pub(crate) u8);

impl Rights {
    /// It is not mapped, or cannot be copied.
    pub const NONE: Self = Self(0);
    /// It can be read.
    pub const READ: Self = Self(1);
    /// It can be written.
    pub const WRITE: Self = Self(2);
    /// It can be run.
    pub const EXECUTE: Self = Self(4);
    /// Its code is expected to change, so it is compared with its translation before each burst.
    pub const GENERATED: Self = Self(8);

    /// These rights, and `more` if `condition` holds.
    pub const fn and_if(self, condition: bool, more: Self) -> Self {
        if condition { Self(self.0 | more.0) } else { self }
    }

    pub(crate) const fn allow(self, wanted: Self) -> bool {
        self.0 & wanted.0 == wanted.0
    }
}

/// The memory of a stopped thread.
pub trait PageSource {
    /// Copies the page that starts at `address`.
    fn fetch(&mut self, address: u64, page: &mut Page) -> Rights;
}
