// Each signal arrives once, with its value, whoever sends it. So do faults and traps.
#include "case.h"
#include <setjmp.h>

SAMPLED(work)

static volatile int got[NSIG], next_value;
static sigjmp_buf after_fault;

static void count(int signal, siginfo_t *info, void *context) {
    got[signal]++;
    if (info->si_code == SI_QUEUE)
        check(info->si_value.sival_int == next_value++);
    if (info->si_code > 0 && (signal == SIGSEGV || signal == SIGILL))
        siglongjmp(after_fault, 1);
}

static int can_be_caught(int signal) {
    return signal != SIGKILL && signal != SIGSTOP && (signal < 32 || signal >= SIGRTMIN);
}

int main(void) {
    struct sigaction action = {.sa_sigaction = count, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (int signal = 1; signal < NSIG; signal++)
        check(!can_be_caught(signal) || sigaction(signal, &action, NULL) == 0);
    enum { QUEUED = 200 };
    pid_t us = getpid(), sender = fork();
    if (sender == 0) {
        for (int i = 0; i < QUEUED; usleep(1000))
            i += sigqueue(us, SIGRTMIN + 1, (union sigval){i}) == 0;
        _exit(0);
    }
    FOR_A_WHILE {
        for (int signal = 1; signal < NSIG; signal++, work()) {
            int before = got[signal];
            if (can_be_caught(signal) && signal != SIGRTMIN + 1 && signal != SIGCHLD)
                check(raise(signal) == 0 && got[signal] == before + 1);
        }
        int traps = got[SIGTRAP];
        __asm__ volatile("int3");
        check(got[SIGTRAP] == traps + 1);
        if (!sigsetjmp(after_fault, 1))
            *(volatile int *)0 = 0;
        if (!sigsetjmp(after_fault, 1))
            __builtin_trap();
    }
    check(status_of(sender) == 0 && next_value == QUEUED && got[SIGCHLD] == 1);
}
