// With every signal blocked, the thread is still sampled, and none is added or taken away.
#include "case.h"

SAMPLED(work)

int main(void) {
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    // A stopping signal would discard this one.
    int is_sent = fork() == 0;
    check(!is_sent || kill(getpid(), SIGCONT) == 0);
    FOR_A_WHILE work();
    sigpending(&set);
    for (int signal = 1; signal < 32; signal++)
        check(signal == SIGCHLD || sigismember(&set, signal) == (is_sent && signal == SIGCONT));
    check(is_sent || (wait(&is_sent) > 0 && is_sent == 0));
}
