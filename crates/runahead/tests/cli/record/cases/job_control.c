// A parent sees exactly the stops that it causes, and a stopped child does not run.
#include "case.h"
#include <sys/mman.h>

SAMPLED(work)

int main(void) {
    atomic_long *progress = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t us = getpid(), child = fork();
    if (child == 0) {
        for (; getppid() == us; work())
            ++*progress;
        _exit(0);
    }
    int status;
    FOR_A_WHILE {
        usleep(3000);
        check(waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) == 0);
        kill(child, SIGSTOP);
        check(waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGSTOP);
        long before = *progress;
        usleep(1000);
        check(*progress == before);
        kill(child, SIGCONT);
        check(waitpid(child, &status, WUNTRACED | WCONTINUED) == child && WIFCONTINUED(status));
    }
    kill(child, SIGTERM);
    check(status_of(child) == SIGTERM);
}
