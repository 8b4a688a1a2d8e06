/* Handlers within handlers, on the thread's stack and on alternate stacks below and above it. */
#include "common.h"
#include <signal.h>
#include <sys/mman.h>

static char *page;

static void inner(int signal) {
    KEEP(nest(2));
    if (signal == SIGSEGV) mprotect(page, 4096, PROT_WRITE);
}

static void outer(int signal) {
    raise(SIGUSR2);
    KEEP(signal);
}

/* The signal arrives at a function's first byte, so the byte before it belongs to another. */
OPAQUE static void fault_at_once(char *place) { *place = 1; }

OPAQUE static void raise_all(void *stack, long size) {
    char array[size / 4096 + 1];
    stack_t alternate = {.ss_sp = stack, .ss_size = size, .ss_flags = stack ? 0 : SS_DISABLE};
    if (sigaltstack(&alternate, 0)) abort();
    raise(SIGUSR1);
    page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fault_at_once(page);
    KEEP(array);
}

int main(void) {
    char above[1 << 20];
    void *below = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer, .sa_flags = SA_ONSTACK}, 0);
    struct sigaction action = {.sa_handler = inner, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR2, &action, 0);
    sigaction(SIGSEGV, &action, 0);
    BREAKPOINT();
    raise_all(0, 0);
    raise_all(below, 1 << 20);
    raise_all(above, sizeof above);
}
