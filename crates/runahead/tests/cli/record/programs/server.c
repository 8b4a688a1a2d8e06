// Computes and writes until its standard input ends. Anyone may trace it, unless it gets an argument.
#include "case.h"
#include <poll.h>
#include <sys/prctl.h>

SAMPLED(work)

int main(int arguments, char **words) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_DUMPABLE, arguments == 1);
    int ends[2];
    check(pipe(ends) == 0);
    pid_t reader = start_reader(ends);
    dprintf(1, "%d\n", getpid());
    while (poll(&(struct pollfd){0, POLLIN}, 1, 0) == 0) {
        for (int i = 0; i < 4; i++)
            work();
        check(write(ends[1], stream_block(), STREAM_BLOCK) == STREAM_BLOCK);
    }
    close(ends[1]);
    check(status_of(reader) == 0);
    puts("all was whole");
}
