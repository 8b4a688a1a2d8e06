#include "shared.h"

volatile word sink;

__attribute__((cold, noinline)) static void rare(word x) {
    sink = x;
}

__attribute__((noinline)) static word often(word x) {
    return mix(x) + 1;
}

__attribute__((noinline)) static word seldom(word x) {
    return mix(x) >> 1;
}

word (*volatile steps[2])(word) = {often, seldom};

__attribute__((noinline)) word work(word x, int rounds) {
    for (int round = 0; round < rounds; round++) {
        x = steps[round % 32 == 0](x);
        if (round % 100 == 7) {
            rare(x);
            sink += x / 3;
        }
        x = mix(x);
    }
    return x;
}
