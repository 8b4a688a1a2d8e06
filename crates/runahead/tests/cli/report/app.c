#include <time.h>
#define OPAQUE __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
volatile int sink;
OPAQUE void rare(int x) { KEEP(x + 1); }
OPAQUE void usual(int x) { KEEP(x + 2); }
OPAQUE void seldom(int x) { KEEP(x + 3); }
void (*volatile handlers[4])(int) = {usual, usual, usual, seldom};

static inline __attribute__((always_inline)) void mix(int x) {
    sink = x;
    sink = 0;
}

OPAQUE void count(int turns) {
    for (int turn = 0; turn < turns; turn++)
        mix(turn);
}

OPAQUE void few(void) { count(10); KEEP(0); }
OPAQUE void many(void) { count(MANY); KEEP(0); }

OPAQUE void step(int round) {
    if (round % 5 == 0)
        rare(round);
    handlers[round & 3](round);
    few();
    many();
    KEEP(0);
}

/* A fixed CPU time gives a loaded machine as many bursts as an idle one. */
int main(void) {
    while (clock() < CLOCKS_PER_SEC / 4)
        for (int round = 0; round < 20000; round++)
            step(round);
}
