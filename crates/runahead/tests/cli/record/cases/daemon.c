// A daemon leaves its parent and its session, and is still sampled.
#include "case.h"

SAMPLED(in_daemon)

int main(void) {
    int ends[2];
    check(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        check(daemon(1, 0) == 0);
        FOR_A_WHILE in_daemon();
        _exit(write(ends[1], "!", 1));
    }
    close(ends[1]);
    char byte;
    check(status_of(child) == 0 && read(ends[0], &byte, 1) == 1);
    check(wait(NULL) == -1 && errno == ECHILD);
}
