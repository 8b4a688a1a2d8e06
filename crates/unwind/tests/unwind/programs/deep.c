/* Stops in a signal handler, under DEPTH frames and two that are found from other registers. */
#include "common.h"
#include <signal.h>
#include <sys/resource.h>

static void handler(int signal) {
    BREAKPOINT();
    KEEP(signal);
}

OPAQUE static void descend(long depth) {
    if (depth) descend(depth - 1);
    else raise(SIGUSR1);
    KEEP(depth);
}

OPAQUE static void realigned(long size) {
    _Alignas(64) char block[64];
    char array[size];
    KEEP(block);
    descend(DEPTH);
    KEEP(array);
}

OPAQUE static void with_array(long size) {
    char array[size];
    realigned(size);
    KEEP(array);
}

int main(int count, char **arguments) {
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = 32 << 20;
    setrlimit(RLIMIT_STACK, &limit);
    signal(SIGUSR1, handler);
    with_array(count);
    KEEP(arguments);
}
