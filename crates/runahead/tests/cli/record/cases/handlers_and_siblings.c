// A signal that the first thread would have handled must not wake another from its sleep.
#include "case.h"
#include <poll.h>

SAMPLED(work)

static volatile int handled;

static void handle(int signal, siginfo_t *info, void *context) {
    check(gettid() == getpid());
    check(info->si_code == SI_USER);
    handled++;
}

static void *sleeper(void *unused) {
    check(poll(NULL, 0, -1) == 0);
    return NULL;
}

int main(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO}, NULL);
    start(sleeper);
    start(sleeper);
    wait_until_others_sleep();
    // Only now is it sure to be sampled.
    FOR_A_WHILE work();
    pid_t us = getpid();
    int answers[2], sent = 0;
    check(pipe(answers) == 0);
    // One at a time, since a second would go to a sleeper even when alone.
    if (fork() == 0) {
        close(answers[1]);
        for (char byte; read(answers[0], &byte, 1) == 1 && usleep(1000) == 0;)
            kill(us, SIGUSR1);
        _exit(0);
    }
    FOR_A_WHILE {
        check(write(answers[1], "", 1) == 1);
        for (sent++; handled < sent;)
            work();
    }
}
