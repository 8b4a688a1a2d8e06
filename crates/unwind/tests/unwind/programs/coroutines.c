/* Coroutines from makecontext, and from a switch of the kind that fiber libraries write. */
#include "common.h"
#include <sys/mman.h>
#include <ucontext.h>

#define STACK_SIZE (8 << 20)

static char *new_stack(void) {
    return mmap(0, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static ucontext_t scheduler, coroutine;

static void generate(void) {
    for (int round = 0; round < 2; round++) {
        KEEP(nest(12));
        swapcontext(&coroutine, &scheduler);
    }
    KEEP(nest(12));
}

void switch_stacks(void **from, void *to);
__asm__(".text\n.type switch_stacks, @function\nswitch_stacks:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
        "mov %rsp, (%rdi); mov %rsi, %rsp;"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
        ".size switch_stacks, . - switch_stacks");

/* Calls the function in rbx, which must not return. */
void trampoline(void);
__asm__(".text\n.p2align 4\n.type trampoline, @function\ntrampoline:\n"
        ".cfi_startproc\n.cfi_undefined rip\nxor %ebp, %ebp; call *%rbx; ud2\n.cfi_endproc\n"
        ".size trampoline, . - trampoline");

static void *main_sp, *fiber_sp;

static void fiber(void) {
    for (;;) {
        KEEP(nest(12));
        switch_stacks(&fiber_sp, main_sp);
    }
}

int main(void) {
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = new_stack(), .ss_size = STACK_SIZE};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, generate, 0);
    void **top = (void **)(new_stack() + STACK_SIZE) - 2;
    top[-1] = trampoline;
    top[-3] = fiber;
    fiber_sp = top - 7;
    BREAKPOINT();
    for (int round = 0; round < 3; round++) {
        swapcontext(&scheduler, &coroutine);
        switch_stacks(&main_sp, fiber_sp);
    }
}
