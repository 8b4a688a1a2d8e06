// With every signal blocked, the thread is still sampled, and none is added or taken away.
#include "case.h"

SAMPLED(work)

int main(void) {
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (int is_sent = 0; is_sent <= 1; is_sent++) {
        // A stopping signal would discard this one.
        check(!is_sent || kill(getpid(), SIGCONT) == 0);
        FOR_A_WHILE work();
        sigpending(&set);
        for (int signal = 1; signal < 32; signal++)
            check(sigismember(&set, signal) == (is_sent && signal == SIGCONT));
    }
}
