// Hundreds of threads are blocked, while others come and go.
#include "case.h"

SAMPLED(in_first)
SAMPLED(in_brief)

static int ends[2];

static void *blocked(void *unused) {
    char byte;
    check(read(ends[0], &byte, 1) == 0);
    return NULL;
}

static void *brief(void *unused) {
    for (int i = rand() % 400; i > 0; i--)
        in_brief();
    return NULL;
}

int main(void) {
    pthread_t threads[300];
    check(pipe(ends) == 0);
    for (int i = 0; i < 300; i++)
        threads[i] = start(blocked);
    FOR_A_WHILE {
        pthread_t pair[] = {start(brief), start(brief)};
        for (int i = 0; i < 100; i++)
            in_first();
        pthread_join(pair[0], NULL);
        pthread_join(pair[1], NULL);
    }
    close(ends[1]);
    for (int i = 0; i < 300; i++)
        pthread_join(threads[i], NULL);
}
