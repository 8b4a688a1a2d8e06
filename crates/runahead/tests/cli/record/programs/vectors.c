// Loops that a compiler turns into the widest instructions that the CPU has.
#include "case.h"
#include <math.h>

enum { N = 512 };
static float floats[N];
static short shorts[N];
static int order[N];
static char text[N];

static int compare(const void *a, const void *b) { return *(int *)a - *(int *)b; }

__attribute__((noipa)) static double mix(unsigned seed) {
    for (int i = 0; i < N; i++)
        order[i] = (seed + i) * 2654435761u >> 23;
    for (int i = 0; i < N; i++)
        floats[i] = order[i] & 1 ? floats[i] * 0.5f + order[i] : shorts[order[i]];
    for (int i = 0; i < N; i++)
        shorts[i] = MIN(shorts[i] / 3 + order[i], 300);
    qsort(order, 64, sizeof *order, compare);
    snprintf(text, N, "%Lg %d", powl(floats[7], 1.5), order[9]);
    return strlen(text) + sin(floats[3]);
}

int main(void) {
    unsigned seed = 0;
    FOR_A_WHILE
        for (int i = 0; i < 100; i++)
            mix(seed++);
}
