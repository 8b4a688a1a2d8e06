//! The memory that translated code works with, and the switch into and out of that code.
//!
//! It lies at a fixed address below 2 GiB, so that translated code reaches all of it without a
//! register. `r10` and `r11` are that code's scratch registers: the guest's stay in the context.

#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{io, ptr};

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags};

use crate::CpuState;
use crate::state::COMPONENTS;

pub const START: u32 = 0x7000_0000;
pub const TLB_ENTRIES: usize = 1 << 14;
pub const CODE_SIZE: usize = 24 << 20;

/// Why translated code stopped. Higher values are sites, which the translator numbers.
pub mod reason {
    /// The segment that was logged last leads to code that it is not yet linked to.
    pub const UNLINKED: u32 = 0;
    /// The address in `r11` is not in the jump table.
    pub const INDIRECT: u32 = 1;
    pub const LOG_FULL: u32 = 2;
    pub const TRAP: u32 = 3;
    pub const FIRST_SITE: u32 = 4;
}

#[repr(C)]
pub struct Context {
    pub guest: CpuState,
    pub r10: u64,
    pub r11: u64,
    /// The next free word of the log.
    pub log: u64,
    /// Where translated code goes on.
    pub resume: u64,
    host_sp: u64,
    /// Holds a value or a borrowed register within one guest instruction.
    spill: u64,
    /// The guest's status flags, while look-ups overwrite the real ones.
    saved_flags: u32,
    pub reason: u32,
}

/// An address is in the page if subtracting `read` or `write` leaves an offset. 0 matches nothing
/// except in the first entry.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct TlbEntry {
    pub read: u64,
    pub write: u64,
    pub copy: u64,
}

#[repr(C, align(4096))]
pub struct Code(pub [u8; CODE_SIZE]);

/// Stands in for the two pages of an access that spans both.
#[repr(C, align(64))]
pub struct Bounce(pub [u8; 1024]);

#[repr(C)]
pub struct Arena {
    pub context: Context,
    pub bounce: Bounce,
    pub tlb: [TlbEntry; TLB_ENTRIES],
    /// By the low bits of a guest address: the offset in `code` of the first candidate's check.
    pub jump_table: [u32; 1 << 16],
    signal_stack: [u8; 1 << 16],
    pub code: Code,
}

/// The addresses that translated code uses.
pub mod at {
    use super::{Arena, START, offset_of};

    pub const GENERAL: u32 = START + offset_of!(Arena, context.guest.general) as u32;
    pub const FS_BASE: u32 = START + offset_of!(Arena, context.guest.fs_base) as u32;
    pub const GS_BASE: u32 = START + offset_of!(Arena, context.guest.gs_base) as u32;
    pub const LOG: u32 = START + offset_of!(Arena, context.log) as u32;
    pub const SPILL: u32 = START + offset_of!(Arena, context.spill) as u32;
    pub const SAVED_FLAGS: u32 = START + offset_of!(Arena, context.saved_flags) as u32;
    pub const REASON: u32 = START + offset_of!(Arena, context.reason) as u32;
    pub const TLB: u32 = START + offset_of!(Arena, tlb) as u32;
    pub const JUMP_TABLE: u32 = START + offset_of!(Arena, jump_table) as u32;
    pub const CODE: u32 = START + offset_of!(Arena, code) as u32;
}

static LOG_GUARD: AtomicU64 = AtomicU64::new(0);

impl Arena {
    /// Maps the arena, which can be done only once. A write to `log_guard` will end a burst.
    pub fn new(log_guard: u64) -> io::Result<&'static mut Self> {
        LOG_GUARD.store(log_guard, Relaxed);
        let (rights, flags) =
            (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE);
        // SAFETY: this replaces no mapping, is never unmapped, and all zeros is a valid arena.
        let arena: &mut Self = unsafe {
            let start = rustix::mm::mmap_anonymous(START as _, size_of::<Self>(), rights, flags)?;
            if start as usize != START as usize {
                return Err(io::ErrorKind::AddrInUse.into());
            }
            let all = MprotectFlags::READ | MprotectFlags::WRITE | MprotectFlags::EXEC;
            rustix::mm::mprotect(at::CODE as _, CODE_SIZE, all)?;
            &mut *start.cast()
        };
        arena.catch_traps()?;
        Ok(arena)
    }

    /// Runs translated code from `context.resume` until it stops, and gives the [`reason`].
    pub fn run(&mut self) -> u32 {
        // SAFETY: the translator emits only code that writes to this arena, the log and the page
        // copies, and that ends in `runahead_leave`, which restores what the C ABI preserves.
        unsafe { runahead_enter(self) };
        self.context.reason
    }

    fn catch_traps(&mut self) -> io::Result<()> {
        let stack = libc::stack_t {
            ss_sp: self.signal_stack.as_mut_ptr().cast(),
            ss_flags: 0,
            ss_size: self.signal_stack.len(),
        };
        // SAFETY: the stack lives for ever, and the handler touches only its frame and the context.
        // Other signals are blocked, since the stack pointer is mostly the guest's.
        let failed = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_trap as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            let mut blocked = action.sa_mask;
            let mut failed =
                libc::sigfillset(&mut blocked) | libc::sigaltstack(&stack, ptr::null_mut());
            for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
                failed |= libc::sigaction(signal, &action, ptr::null_mut());
                failed |= libc::sigdelset(&mut blocked, signal);
            }
            failed | libc::sigprocmask(libc::SIG_SETMASK, &blocked, ptr::null_mut())
        };
        if failed == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

pub fn time_stamp() -> u64 {
    // SAFETY: it reads a counter, and changes nothing.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// The routine that translated code jumps to when it stops.
pub fn leave_address() -> u64 {
    runahead_leave as *const () as u64
}

extern "C" fn on_trap(signal: i32, info: *mut libc::siginfo_t, frame: *mut libc::ucontext_t) {
    // SAFETY: the kernel passes valid pointers. Only translated code was interrupted, and that
    // holds no reference to the context.
    unsafe {
        let pc = &mut (*frame).uc_mcontext.gregs[libc::REG_RIP as usize];
        if (*pc as u64).wrapping_sub(at::CODE.into()) >= CODE_SIZE as u64 {
            libc::_exit(128 + signal);
        }
        let is_log_full = (*info).si_addr() as u64 == LOG_GUARD.load(Relaxed);
        *(at::REASON as *mut u32) = if is_log_full { reason::LOG_FULL } else { reason::TRAP };
        *pc = leave_address() as i64;
    }
}

unsafe extern "C" {
    /// The arena is passed only so that the compiler knows it to change.
    fn runahead_enter(arena: *mut Arena);
    fn runahead_leave();
}

std::arch::global_asm!(
    r".macro runahead_guest_registers action",
    r".set slot, {general}",
    r".irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
    r".if slot == {general} + 80",
    r"\action \register, {r10}",
    r".elseif slot == {general} + 88",
    r"\action \register, {r11}",
    r".else",
    r"\action \register, slot",
    r".endif",
    r".set slot, slot + 8",
    r".endr",
    r".endm",
    r".macro runahead_load register, slot",
    r"mov \slot, %\register",
    r".endm",
    r".macro runahead_store register, slot",
    r"mov %\register, \slot",
    r".endm",

    ".text",
    ".globl runahead_enter, runahead_leave",
    ".hidden runahead_enter, runahead_leave",
    "runahead_enter:",
    "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15",
    "push $0; stmxcsr (%rsp)",
    "mov %rsp, {host_sp}",
    "mov ${components}, %eax; xor %edx, %edx; xrstor64 {xsave}",
    "pushq {flags}; popfq",
    "runahead_guest_registers runahead_load",
    "jmp *{resume}",

    "runahead_leave:",
    "runahead_guest_registers runahead_store",
    "mov {host_sp}, %rsp",
    "pushfq; popq {flags}; cld",
    "mov ${components}, %eax; xor %edx, %edx; xsave64 {xsave}",
    "ldmxcsr (%rsp); pop %rax",
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx",
    "ret",
    components = const COMPONENTS,
    general = const at::GENERAL,
    xsave = const START as usize + offset_of!(Arena, context.guest.xsave),
    flags = const START as usize + offset_of!(Arena, context.guest.flags),
    r10 = const START as usize + offset_of!(Arena, context.r10),
    r11 = const START as usize + offset_of!(Arena, context.r11),
    resume = const START as usize + offset_of!(Arena, context.resume),
    host_sp = const START as usize + offset_of!(Arena, context.host_sp),
    options(att_syntax),
);
