// A child asks to be traced, as under a debugger, and another traces its parent, as a crash reporter does.
#include "case.h"
#include <sys/prctl.h>
#include <sys/ptrace.h>

SAMPLED(work)

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    FOR_A_WHILE {
        for (int i = 0; i < 200; i++)
            work();
        pid_t child = fork();
        if (child == 0)
            _exit(ptrace(PTRACE_TRACEME) != 0 || raise(SIGUSR1) != 0);
        check(WSTOPSIG(status_of(child)) == SIGUSR1);
        check(ptrace(PTRACE_CONT, child, 0, 0) == 0 && status_of(child) == 0);
        if ((child = fork()) == 0) {
            // A sample that began just before the fork is given up.
            alarm(60);
            while (ptrace(PTRACE_SEIZE, getppid(), 0, 0) != 0)
                usleep(1000);
            _exit(0);
        }
        check(status_of(child) == 0);
    }
}
