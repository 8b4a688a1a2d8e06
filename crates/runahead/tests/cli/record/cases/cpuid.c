// Bursts go on through cpuid.
// shows: full length
// lacks: unknowable result
#include "case.h"
#include <cpuid.h>

SAMPLED(work)

int main(void) {
    for (int i = atoi(getenv("MILLISECONDS")) * 10; i > 0; i--) {
        unsigned a, b, c, d;
        __cpuid(0, a, b, c, d);
        work();
    }
}
