#define _GNU_SOURCE 1
#include <stdlib.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

/* Where the test takes over. This is the long `int 3`, as the short one stands for padding. */
#define BREAKPOINT() __asm__ volatile(".byte 0xcd, 3")
/* Keeps a value, and whatever it points to, alive. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

OPAQUE static long leaf(long x) {
    KEEP(x);
    return x * 3 + 1;
}

OPAQUE static long nest(long depth) {
    long result = depth ? nest(depth - 1) : leaf(depth);
    KEEP(result);
    return result + depth;
}
