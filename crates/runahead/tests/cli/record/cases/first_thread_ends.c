// The first thread stays a zombie, with no memory of its own.
#include "case.h"

SAMPLED(work)

static void *survivor(void *unused) {
    FOR_A_WHILE work();
    exit(3);
}

int main(void) {
    start(survivor);
    pthread_exit(NULL);
}
