// Leaves frames without returning from them.
#include "common.h"
#include <csetjmp>

struct Guard {
    ~Guard() { KEEP(nest(3)); }
};

static std::jmp_buf target;

OPAQUE static void dive(int depth, bool throws) {
    if (depth == 0 && throws) throw depth;
    if (depth == 0) std::longjmp(target, 1);
    dive(depth - 1, throws);
    KEEP(depth);
}

OPAQUE static void guarded() {
    Guard guard;
    dive(1, true);
}

int main() {
    // Binding symbols and finding tables for the first time is slow to step through.
    try {
        guarded();
    } catch (int) {
    }
    BREAKPOINT();
    if (!setjmp(target)) dive(3, false);
    try {
        guarded();
    } catch (int) {
        KEEP(nest(3));
    }
    _Exit(0);
}
