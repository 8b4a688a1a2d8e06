// SIGCHLD is addressed to the thread that forked, and the first thread is the one that it wakes.
#include "case.h"
#include <sys/epoll.h>

SAMPLED(work)

static int done[2];

static void *parent(void *unused) {
    enum { CHILDREN = 60 };
    for (int i = 0; i < CHILDREN; i++)
        if (fork() == 0) {
            usleep(atoi(getenv("MILLISECONDS")) * 1000L * i / CHILDREN);
            _exit(0);
        }
    FOR_A_WHILE work();
    while (wait(NULL) > 0) {}
    // Only now is it safe to sample.
    FOR_A_WHILE work();
    check(write(done[1], "", 1) == 1);
    return NULL;
}

int main(void) {
    struct epoll_event event = {EPOLLIN};
    int epoll = epoll_create1(0);
    check(pipe(done) == 0 && epoll_ctl(epoll, EPOLL_CTL_ADD, done[0], &event) == 0);
    start(parent);
    check(epoll_wait(epoll, &event, 1, -1) == 1);
}
