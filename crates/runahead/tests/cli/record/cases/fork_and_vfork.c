// Children are sampled, and their statuses reach their parent. A vfork parent cannot be stopped.
#include "case.h"

SAMPLED(in_fork)
SAMPLED(in_vfork)

int main(void) {
    pid_t child = fork();
    if (child == 0) {
        FOR_A_WHILE in_fork();
        _exit(5);
    }
    check(WEXITSTATUS(status_of(child)) == 5);
    if ((child = vfork()) == 0) {
        FOR_A_WHILE in_vfork();
        _exit(6);
    }
    check(WEXITSTATUS(status_of(child)) == 6);
    FOR_A_WHILE check(WEXITSTATUS(system("exit 7")) == 7);
}
