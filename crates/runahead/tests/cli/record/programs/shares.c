// Three threads use the CPU in different shares, and print what each had.
#include "case.h"

WORK(light)
WORK(medium)
WORK(heavy)

#define THREAD(name, rest) \
    static void *run_##name(void *unused) { \
        FOR_A_WHILE { \
            for (int i = 0; i < 200; i++) \
                name(); \
            usleep(rest); \
        } \
        printf(#name " %f\n", milliseconds(CLOCK_THREAD_CPUTIME_ID)); \
        return NULL; \
    }
THREAD(light, 40000)
THREAD(medium, 12000)
THREAD(heavy, 0)

int main(void) {
    pthread_t threads[] = {start(run_light), start(run_medium)};
    run_heavy(NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}
