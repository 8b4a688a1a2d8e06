/* The frames and ways out that compilers make. */
#include "common.h"
#include <alloca.h>
#include <stdarg.h>
#include <stdio.h>

OPAQUE static long with_alloca(long size) {
    long sum = 0;
    for (int round = 0; round < 3; round++) {
        char *room = alloca(size + round);
        KEEP(room);
        sum += leaf(round);
    }
    return sum;
}

OPAQUE static long many(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    return leaf(a + b + c + d + e + f) + g + h + i;
}

OPAQUE static long realigned(long x) {
    _Alignas(128) char block[200];
    KEEP(block);
    return leaf(x) + 1;
}

/* GCC keeps the way back to such a frame's arguments in memory, and describes it by expressions. */
OPAQUE static long realigned_with_array(long a, long b, long c, long d, long e, long f, long size) {
    _Alignas(64) char block[64];
    char array[size];
    KEEP(block);
    KEEP(array);
    return many(a, b, c, d, e, f, size, leaf(a), size) + 1;
}

OPAQUE static long probed(long x) {
    char pages[70000];
    KEEP(pages);
    return leaf(x) + 1;
}

OPAQUE static long variadic(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    long sum = 0;
    while (count--) sum += leaf(va_arg(arguments, long));
    va_end(arguments);
    return sum;
}

OPAQUE static long early_out(long x) { return x < 0 ? 0 : leaf(x) * leaf(x + 1); }

long (*volatile pointer)(long) = early_out;
OPAQUE static long tail_through_pointer(long x) { return pointer(leaf(x) - 5); }
OPAQUE static long tail(long x) { return tail_through_pointer(x + 1); }

/* Every way out lies behind the jump table. */
OPAQUE static long cases(long x) {
    long kept = leaf(x);
    switch (x) {
    case 0: return realigned(kept) + kept;
    case 1: return tail(kept);
    case 2: return many(1, 2, 3, 4, 5, 6, 7, 8, kept) - kept;
    case 3: return with_alloca(kept) ^ kept;
    case 4: return kept;
    case 5: return variadic(7, 1L, 2L, 3L, 4L, 5L, 6L, kept) * kept;
    default: __builtin_unreachable();
    }
}

OPAQUE static long interpret(const char *code) {
    static void *const operations[] = {&&call, &&add, &&done};
    long value = 0;
    goto *operations[(int)*code++];
call:
    value += leaf(value);
    goto *operations[(int)*code++];
add:
    value += 7;
    goto *operations[(int)*code++];
done:
    return value;
}

/* With no symbols, nothing marks the interpreter as a function. */
OPAQUE static long run(const char *code) { return interpret(code + 1); }

OPAQUE __attribute__((cold)) static void complain(long x) { KEEP(leaf(x)); }

OPAQUE static long with_cold_part(long x) {
    long kept = leaf(x);
    if (x == 2) {
        complain(kept);
        complain(x);
    }
    return leaf(kept) + kept;
}

static int compare(const void *a, const void *b) { return leaf(*(long *)a) - leaf(*(long *)b); }

OPAQUE _Noreturn static void finish(long x) {
    for (;;)
        if (leaf(x++) > 20) exit(0);
}

OPAQUE _Noreturn static void give_up(long x) {
    char room[40];
    KEEP(room);
    finish(x);
}

int main(int count, char **arguments) {
    BREAKPOINT();
    long values[6];
    for (long x = 0; x < 6; x++) values[x] = cases(x) % 100 + with_cold_part(x) + tail(x - 3);
    KEEP(realigned_with_array(count, 2, 3, 4, 5, 6, 100 * count) + probed(count) + nest(9));
    KEEP(run("#\0\1\1\0\2"));
    qsort(values, 6, sizeof *values, compare);
    printf("%ld %.2f %s\n", values[0], values[1] / 3.0, arguments[0]);
    give_up(count);
}
