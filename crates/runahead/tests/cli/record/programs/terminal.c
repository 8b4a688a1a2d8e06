// terminal COMMAND...
// Runs a job on a new terminal as a shell does, types at it, and checks how it answers.
// With no command, it is that job.
#include "case.h"
#include <pty.h>

SAMPLED(work)

static volatile int interrupts;
static void count(int signal) { interrupts++; }

static void job(void) {
    char line[16];
    signal(SIGINT, count);
    check(isatty(0) && isatty(1) && tcgetpgrp(0) == getpgrp());
    FOR_A_WHILE work();
    puts("ready");
    check(fgets(line, sizeof line, stdin) && !strcmp(line, "go\n"));
    puts("again");
    while (!interrupts)
        work();
    // A second copy would come in this time.
    usleep(100000);
    signal(SIGINT, SIG_DFL);
    printf("interrupts: %d\n", interrupts);
    for (;;)
        work();
}

static void shell(char **command) {
    signal(SIGTTOU, SIG_IGN);
    pid_t child = fork();
    if (child == 0) {
        check(setpgid(0, 0) == 0 && tcsetpgrp(0, getpid()) == 0);
        signal(SIGTTOU, SIG_DFL);
        signal(SIGTSTP, SIG_DFL);
        check(execv(*command, command) == 0);
    }
    int status;
    check(waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGTSTP);
    puts("stopped");
    kill(-child, SIGCONT);
    check(waitpid(child, &status, WUNTRACED) == child && status == SIGINT);
    puts("ended by SIGINT");
    exit(0);
}

int main(int count, char **words) {
    if (count == 1)
        job();
    int terminal;
    if (forkpty(&terminal, NULL, NULL, NULL) == 0)
        shell(words + 1);
    FILE *screen = fdopen(terminal, "r");
    const char *script[][2] = {
        {"ready", "\032"}, {"stopped", "go\n"}, {"again", "\003"}, {"interrupts: 1", "\003"}, {"ended by", ""},
    };
    alarm(120);
    for (int step = 0; step < 5; step++) {
        char line[512] = "";
        while (!strstr(line, script[step][0]))
            check(fgets(line, sizeof line, screen) && fputs(line, stdout) >= 0 && !fflush(stdout));
        dprintf(terminal, "%s", script[step][1]);
    }
}
