/* Threads from their first instruction to their last. */
#include "common.h"
#include <pthread.h>

static void *work(void *argument) { return (char *)argument + nest(4); }

int main(void) {
    BREAKPOINT();
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
}
