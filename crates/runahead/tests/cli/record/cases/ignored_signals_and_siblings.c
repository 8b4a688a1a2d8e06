// While the first thread is held, a signal for the process wakes one of the others.
#include "case.h"
#include <sys/epoll.h>

SAMPLED(work)

enum { TIMEOUT = 150 };
static atomic_int timeouts[2];
static int ends[2];

static void *wait_for_events(void *unused) {
    for (int epoll = epoll_create1(0);; timeouts[0]++) {
        double before = now();
        check(epoll_wait(epoll, &(struct epoll_event){0}, 1, TIMEOUT) == 0);
        check(now() - before >= TIMEOUT);
    }
}

static void *wait_for_signals(void *unused) {
    sigset_t none;
    for (sigemptyset(&none);; timeouts[1]++) {
        double before = now();
        struct timespec timeout = {0, TIMEOUT * 1000000};
        check(sigtimedwait(&none, NULL, &timeout) == -1 && errno == EAGAIN);
        check(now() - before >= TIMEOUT);
    }
}

// Its reader starts only at the end.
static void *write_block(void *unused) {
    check(write(ends[1], stream_block(), STREAM_BLOCK) == STREAM_BLOCK);
    return NULL;
}

int main(void) {
    check(pipe(ends) == 0);
    start(wait_for_events);
    start(wait_for_signals);
    pthread_t writer = start(write_block);
    wait_until_others_sleep();
    // Only now is it sure to be sampled.
    FOR_A_WHILE work();
    storm(SIGWINCH);
    FOR_A_WHILE work();
    // Timeouts that started again at each signal would never end.
    for (double end = now() + 60000; timeouts[0] < 2 || timeouts[1] < 2; work())
        check(now() < end);
    pid_t reader = start_reader(ends);
    pthread_join(writer, NULL);
    close(ends[1]);
    check(status_of(reader) == 0);
}
