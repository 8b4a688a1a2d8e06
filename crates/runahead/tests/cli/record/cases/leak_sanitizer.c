// The leak check traces every thread of its own process.
// flags: -fsanitize=address
#include "case.h"
#include <sanitizer/lsan_interface.h>

SAMPLED(work)

int main(void) {
    void *volatile only_on_the_stack = malloc(10);
    FOR_A_WHILE {
        for (int i = 0; i < 400; i++)
            work();
        check(__lsan_do_recoverable_leak_check() == 0);
    }
    free(only_on_the_stack);
}
