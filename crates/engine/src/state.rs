//! A thread's registers.

use std::arch::x86_64::__cpuid_count;
use std::ops::Range;
use std::sync::LazyLock;

pub(crate) const RAX: usize = 0;
pub(crate) const RCX: usize = 1;
pub(crate) const RDX: usize = 2;
pub(crate) const RBX: usize = 3;
pub(crate) const RSP: usize = 4;
pub(crate) const RBP: usize = 5;
pub(crate) const RSI: usize = 6;
pub(crate) const RDI: usize = 7;

pub(crate) const STATUS_FLAGS: u64 = 0x8d5;
pub(crate) const DIRECTION_FLAG: u64 = 0x400;

/// The XSAVE components that the guest may use: x87, SSE, AVX and the three of AVX-512.
pub(crate) const COMPONENTS: u8 = 0b1110_0111;
const SSE: usize = 1;
const AVX: usize = 2;
const MASKS: usize = 5;
const UPPER_HALVES: usize = 6;
const UPPER_REGISTERS: usize = 7;

/// Where the last of those components ends, on the CPUs that put it furthest.
const XSAVE_SIZE: usize = 2688;
/// The bitmap of components that are not in their initial state.
const IN_USE: usize = 512;

/// Where each component lies. The range is empty if this CPU lacks it.
static LAYOUT: LazyLock<[Range<usize>; 8]> = LazyLock::new(|| {
    std::array::from_fn(|component| match component {
        SSE => 160..416,
        AVX | MASKS.. => {
            let leaf = __cpuid_count(0xd, component as u32);
            leaf.ebx as usize..(leaf.ebx + leaf.eax) as usize
        }
        _ => 0..0,
    })
});

/// This CPU cannot run the engine.
#[derive(Debug, thiserror::Error)]
#[error("this CPU lacks the standard XSAVE instruction; record on one made after 2011")]
pub struct Unsupported;

/// Tells whether this CPU can run the engine.
pub fn check_cpu() -> Result<(), Unsupported> {
    let fits = || LAYOUT.iter().all(|component| component.end <= XSAVE_SIZE);
    (is_x86_feature_detected!("xsave") && fits()).then_some(()).ok_or(Unsupported)
}

/// Every register that user code can see. Any bit pattern is a valid value.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
pub struct CpuState {
    /// The x87, vector and mask registers, in the standard XSAVE layout.
    pub xsave: [u8; XSAVE_SIZE],
    /// In encoding order: `rax`, `rcx`, `rdx`, `rbx`, `rsp`, `rbp`, `rsi`, `rdi`, `r8` to `r15`.
    pub general: [u64; 16],
    /// The next instruction.
    pub pc: u64,
    /// `rflags`.
    pub flags: u64,
    /// The base of `fs`, which points to the thread's own variables.
    pub fs_base: u64,
    /// The base of `gs`.
    pub gs_base: u64,
}

impl Default for CpuState {
    fn default() -> Self {
        let mut xsave = [0; XSAVE_SIZE];
        // The x87 and SSE control words, with every exception masked.
        xsave[..2].copy_from_slice(&0x37f_u16.to_le_bytes());
        xsave[24..26].copy_from_slice(&0x1f80_u16.to_le_bytes());
        Self { xsave, general: [0; 16], pc: 0, flags: 0, fs_base: 0, gs_base: 0 }
    }
}

impl CpuState {
    /// `rsp`.
    pub fn sp(&self) -> u64 {
        self.general[RSP]
    }

    /// Vector register `number`, of 32. Parts that this CPU lacks are 0.
    pub fn vector(&self, number: usize) -> [u8; 64] {
        let mut value = [0; 64];
        for (component, bytes) in Self::vector_parts(number) {
            self.read(component, number % 16, &mut value[bytes]);
        }
        value
    }

    /// Sets the parts of a vector register that this CPU has.
    pub fn set_vector(&mut self, number: usize, value: &[u8; 64]) {
        for (component, bytes) in Self::vector_parts(number) {
            self.write(component, number % 16, &value[bytes]);
        }
    }

    /// Mask register `number`, of 8.
    pub fn mask(&self, number: usize) -> u64 {
        let mut value = [0; 8];
        self.read(MASKS, number, &mut value);
        u64::from_le_bytes(value)
    }

    /// Sets a mask register, if this CPU has them.
    pub fn set_mask(&mut self, number: usize, value: u64) {
        self.write(MASKS, number, &value.to_le_bytes());
    }

    /// Whether the general, vector and mask registers are the same.
    pub fn has_same_values(&self, other: &Self) -> bool {
        self.general == other.general
            && (0..32).all(|number| self.vector(number) == other.vector(number))
            && (0..8).all(|number| self.mask(number) == other.mask(number))
    }

    /// Drops the state that would trap or change how the worker itself runs.
    pub(crate) fn sanitize(&mut self) {
        self.flags &= STATUS_FLAGS | DIRECTION_FLAG;
        self.xsave[IN_USE] &= COMPONENTS;
        self.xsave[IN_USE + 1..IN_USE + 64].fill(0);
    }

    fn vector_parts(number: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let parts = [(SSE, 0..16), (AVX, 16..32), (UPPER_HALVES, 32..64), (UPPER_REGISTERS, 0..64)];
        parts.into_iter().filter(move |part| (part.0 == UPPER_REGISTERS) == (number >= 16))
    }

    fn read(&self, component: usize, index: usize, value: &mut [u8]) {
        if self.xsave[IN_USE] >> component & 1 == 1 {
            let start = LAYOUT[component].start + index * value.len();
            value.copy_from_slice(&self.xsave[start..][..value.len()]);
        }
    }

    fn write(&mut self, component: usize, index: usize, value: &[u8]) {
        let enabled = match component {
            SSE => true,
            AVX => is_x86_feature_detected!("avx"),
            _ => is_x86_feature_detected!("avx512f"),
        };
        if !enabled {
            return;
        }
        let place = LAYOUT[component].clone();
        if self.xsave[IN_USE] >> component & 1 == 0 {
            self.xsave[IN_USE] |= 1 << component;
            self.xsave[place.clone()].fill(0);
        }
        self.xsave[place][index * value.len()..][..value.len()].copy_from_slice(value);
    }
}
