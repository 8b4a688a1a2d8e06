//! The commonest call by far: through a known call site, to a context that exists.
//!
//! This is `Thread::take_call` and `Link::find` once more, in assembly, which takes a tenth off the
//! time that instrumentation adds: Rust would set up a frame and work out the thread's address.

/// The body of a naked `get_context`, given the registers of its arguments. In any other case it
/// changes nothing, and jumps to `otherwise`.
macro_rules! get_context {
    (callee: $callee:literal, guid: $guid:literal, counters: $counters:literal,
     sites: $sites:literal, otherwise: $otherwise:path) => {
        core::arch::naked_asm!(
            ".p2align 6",
            // In a program the linker puts the negative offset here, and in a library a descriptor.
            "leaq __llvm_ctx_profile_expected_callee@tlsdesc(%rip), %rax",
            "test %rax, %rax",
            "jns 5f",
            "2: mov %fs:{callsite}(%rax), %r9",
            concat!("cmp ", $callee, ", %fs:(%rax)"),
            "jne 6f",
            "cmpq $0, %fs:{callsite}+8(%rax)",
            "jne 6f",
            "3: mov (%r9), %r9",
            "test %r9, %r9",
            "jz 6f",
            concat!("cmp ", $guid, ", (%r9)"),
            "jne 4f",
            concat!("cmp ", $counters, ", {shape}(%r9)"),
            "jne 4f",
            concat!("cmp ", $sites, ", {shape}+4(%r9)"),
            "jne 4f",
            "movq $0, %fs:(%rax)",
            "incq {entries}(%r9)",
            "mov %r9, %rax",
            "ret",
            "4: add ${next}, %r9",
            "jmp 3b",
            "5: push %rax",
            "call *__llvm_ctx_profile_expected_callee@tlscall(%rax)",
            "pop %r9",
            "jmp 2b",
            "6: jmp {otherwise}",
            callsite = const core::mem::offset_of!(Thread, callsite),
            next = const core::mem::offset_of!(Node, next),
            shape = const core::mem::offset_of!(Node, shape),
            entries = const size_of::<Node>(),
            otherwise = sym $otherwise,
            options(att_syntax),
        )
    };
}

pub(super) use get_context;
