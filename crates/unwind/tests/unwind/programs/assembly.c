/* Assembly that has no unwind tables and keeps no frame pointer. */
#include "common.h"

#define FUNCTION(name, body)                                                                       \
    long name(long x, long (*callback)(long));                                                     \
    __asm__(".text\n.p2align 4\n.type " #name ", @function\n" #name ":\n" body                     \
            "\n.size " #name ", . - " #name)

FUNCTION(odd_pushes, "push $7; pushfq; push %rbp; popcnt %rdi, %rbp; call *%rsi;"
                     "pop %rbp; popfq; pop %rcx; ret");
FUNCTION(entered, "enter $48, $0; call *%rsi; leave; ret");
FUNCTION(sized_by_register, "mov $40, %ecx; sub %rcx, %rsp; call *%rsi; add $40, %rsp; ret");
FUNCTION(kept_in_rbx, "push %rbx; mov %rsp, %rbx; sub %rdi, %rsp; and $-32, %rsp; call *%rsi;"
                      "xchg %rbx, %rsp; pop %rbx; ret");
/* As in OpenSSL: the old stack pointer is stored in the realigned frame. */
FUNCTION(kept_in_memory, "mov %rsp, %rax; push %rbp; sub $200, %rsp; and $-64, %rsp;"
                         "mov %rax, 16(%rsp); xor %ebp, %ebp; call *%rsi; mov 16(%rsp), %rsi;"
                         "mov -8(%rsi), %rbp; lea (%rsi), %rsp; ret");
FUNCTION(saved_by_moves, "lea -24(%rsp), %rsp; mov %rbp, 8(%rsp); mov %rdi, %rbp; call *%rsi;"
                         "mov 8(%rsp), %rbp; lea 24(%rsp), %rsp; ret");
FUNCTION(blank_table, ".cfi_startproc; push %rbp; mov %rdi, %rbp; call *%rsi; pop %rbp; ret;"
                      ".cfi_endproc");
FUNCTION(runs_on, "inc %rdi");
FUNCTION(shares_an_exit, "push %rbx; test $1, %dil; jz 1f; call *%rsi; 1: pop %rbx; jmp entered");

/* Its frame is found from rbp, so the callees' saved registers must be right. */
OPAQUE static long call_all(long size) {
    char array[size];
    KEEP(array);
    long (*all[])(long, long (*)(long)) = {odd_pushes,     entered,        sized_by_register,
                                           kept_in_rbx,    kept_in_memory, saved_by_moves,
                                           shares_an_exit, runs_on,        blank_table};
    long sum = odd_pushes(size, nest);
    for (unsigned i = 0; i < sizeof all / sizeof *all; i++) sum += all[i](size, nest);
    return sum;
}

int main(void) {
    BREAKPOINT();
    KEEP(call_all(2) + call_all(3));
}
