//! Runs code on the CPU itself, from a given state.

#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use runahead_engine::CpuState;

static mut STATE: std::mem::MaybeUninit<CpuState> = std::mem::MaybeUninit::uninit();
static mut HOST_SP: u64 = 0;
static IS_ILLEGAL: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn native_enter();
    fn native_leave();
}

/// Maps memory that can be written and run, for the rest of the process's life.
pub fn map(address: u64, length: usize) -> &'static mut [u8] {
    let rights = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: it replaces nothing, and is never unmapped.
    unsafe {
        assert_eq!(libc::mmap(address as _, length, rights, flags, -1, 0) as u64, address);
        std::slice::from_raw_parts_mut(address as _, length)
    }
}

/// The instruction with which code that is [run] must end.
pub fn last_instruction() -> Vec<u8> {
    [&[0xff, 0x25, 0, 0, 0, 0][..], &(native_leave as *const () as u64).to_le_bytes()].concat()
}

extern "C" fn on_illegal_instruction(
    _: i32,
    _: *mut libc::siginfo_t,
    frame: *mut libc::ucontext_t,
) {
    IS_ILLEGAL.store(true, SeqCst);
    // SAFETY: the kernel passes a valid frame.
    unsafe {
        (*frame).uc_mcontext.gregs[libc::REG_RIP as usize] = native_leave as *const () as i64
    };
}

/// Gives `None` if this CPU lacks an instruction. Only one test may call this, and the code must
/// touch nothing but `memory`.
pub fn run(state: &CpuState, memory: &mut [u8]) -> Option<CpuState> {
    const ARCH_SET_GS: i32 = 0x1001;
    std::hint::black_box(memory.as_mut_ptr());
    // SAFETY: no other thread uses the statics, nothing in this process uses `gs`, and the routines
    // restore all that the C ABI preserves.
    unsafe {
        libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, state.gs_base);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_illegal_instruction as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGILL, &action, std::ptr::null_mut());
        let slot = (&raw mut STATE).cast::<CpuState>();
        slot.write(*state);
        native_enter();
        (!IS_ILLEGAL.swap(false, SeqCst)).then(|| slot.read())
    }
}

std::arch::global_asm!(
    ".globl native_enter, native_leave",
    "native_enter:",
    "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15",
    "push $0; stmxcsr (%rsp); mov %rsp, {host_sp}(%rip)",
    "mov $0xe7, %eax; xor %edx, %edx; xrstor64 {state}(%rip)",
    "pushq {state}+{flags}(%rip); popfq",
    ".set slot, {general}",
    ".irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
    r"mov {state}+slot(%rip), %\register",
    ".set slot, slot + 8",
    ".endr",
    "jmp *{state}+{pc}(%rip)",
    "native_leave:",
    ".set slot, {general}",
    ".irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
    r"mov %\register, {state}+slot(%rip)",
    ".set slot, slot + 8",
    ".endr",
    "mov {host_sp}(%rip), %rsp; pushfq; popq {state}+{flags}(%rip); cld",
    "mov $0xe7, %eax; xor %edx, %edx; xsave64 {state}(%rip)",
    "fninit; ldmxcsr (%rsp); pop %rax",
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret",
    state = sym STATE,
    host_sp = sym HOST_SP,
    general = const offset_of!(CpuState, general),
    flags = const offset_of!(CpuState, flags),
    pc = const offset_of!(CpuState, pc),
    options(att_syntax),
);
