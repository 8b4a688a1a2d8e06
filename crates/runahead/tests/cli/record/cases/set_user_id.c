// A set-user-id program gets its privileges, even from a process that is being sampled.
#include "case.h"
#include <sys/prctl.h>

SAMPLED(work)

// The effective user of a child that has ended.
static int user_of(pid_t child) {
    char path[64], line[256];
    int user = -1;
    waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    sprintf(path, "/proc/%d/status", child);
    FILE *status = fopen(path, "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, "Uid: %*d %d", &user);
    fclose(status);
    return user;
}

static int is_traced(void) {
    char text[1024] = "";
    int status = open("/proc/self/status", O_RDONLY);
    check(read(status, text, sizeof text - 1) > 0);
    close(status);
    return !strstr(text, "TracerPid:\t0\n");
}

int main(void) {
    int expected = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) ? getuid() : 0;
    FOR_A_WHILE {
        pid_t child = fork();
        if (child == 0) {
            dup2(open("/dev/null", O_WRONLY), 1);
            for (double end = now() + 50; now() < end;)
                work();
            // The worst moment.
            for (double end = now() + 30; now() < end && !is_traced();) {}
            execl("/usr/bin/passwd", "passwd", "--help", NULL);
            _exit(1);
        }
        check(user_of(child) == expected && status_of(child) == 0);
    }
}
