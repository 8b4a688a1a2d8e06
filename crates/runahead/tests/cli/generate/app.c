/* Inlining, unrolling, indirect calls, recursion, tail calls and a callback from the C library. */
#include <stdio.h>
#include <stdlib.h>

#define OUTLINED __attribute__((noinline))

unsigned table[64];

static unsigned mix(unsigned x) { return x & 8 ? x * 31 + 7 : x ^ x >> 3; }
static unsigned twice(unsigned x) { return mix(mix(x) + table[x % 64]); }

OUTLINED unsigned sum(unsigned n) {
    unsigned total = 0;
    for (unsigned i = 0; i < n; i++) total += table[i] * i;
    return total;
}

OUTLINED unsigned leaf(unsigned x) {
    for (unsigned i = 0; i < x % 4; i++) table[x % 64] += twice(x + i);
    return table[x % 32];
}

OUTLINED unsigned middle(unsigned x) { table[1] += x; return leaf(x + 1); }
OUTLINED unsigned outer(unsigned x) { table[2] += x; return middle(x + 2); }

OUTLINED unsigned odd(unsigned depth, unsigned x);
OUTLINED unsigned even(unsigned depth, unsigned x) { return depth ? odd(depth - 1, x) * 3 ^ x : leaf(x); }
OUTLINED unsigned odd(unsigned depth, unsigned x) { return depth ? mix(even(depth - 1, x)) : sum(x % 64); }

/* Too large for the compiler to inline unless a profile asks for it. */
#define ROUND(n) if (x >> n & 1) table[(x + n) % 64] += twice(x + n); else x += table[n] / (n + 3);
unsigned large(unsigned x) {
    ROUND(0) ROUND(1) ROUND(2) ROUND(3) ROUND(4) ROUND(5) ROUND(6) ROUND(7)
    return x;
}

OUTLINED unsigned never(unsigned x) { return sum(x) + 1; }

static int compare(const void *a, const void *b) {
    return (int)(leaf(*(const unsigned *)a) & 1) * 0 + (*(const unsigned *)a > *(const unsigned *)b);
}

unsigned (*volatile steps[])(unsigned) = {outer, leaf};

int main(int count, char **words) {
    unsigned x = count > 5 ? never(count) : 1;
    for (unsigned round = 0; round < 600000; round++) {
        x += steps[round % 5 == 0](x + round);
        x += even(round % 7, x);
        x += large(x);
        if (round % 512 == 0) qsort(table, 64, sizeof *table, compare);
    }
    printf("%u\n", x);
}
