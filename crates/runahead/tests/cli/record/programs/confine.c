// confine [--nobody] [--no-perf] [--no-ptrace] PROGRAM ARGUMENT...
// Runs a program as a default container on an older kernel, or a stricter one, would.
#include "case.h"
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))

// Makes `call` fail with `error` if the bits `mask` of its second argument are `value`.
static void refuse(int call, unsigned mask, unsigned value, int error) {
    struct sock_filter code[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 4),
        LOAD(args[1]),
        BPF_STMT(BPF_ALU | BPF_AND, mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    check(getuid() == 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(int count, char **words) {
    enum { NOBODY = 65534, PROCMAP_QUERY = 'f' << 8 | 17 };
    int is_nobody = 0;
    while (**++words == '-') {
        is_nobody |= !strcmp(*words, "--nobody");
        if (!strcmp(*words, "--no-ptrace"))
            refuse(SYS_ptrace, 0, 0, EPERM);
        if (!strcmp(*words, "--no-perf")) {
            refuse(SYS_perf_event_open, 0, 0, EPERM);
            refuse(SYS_ioctl, 0xffff, PROCMAP_QUERY, ENOTTY);
        }
    }
    // Its folder may be closed to nobody.
    int program = open(*words, O_RDONLY | O_CLOEXEC);
    check(!is_nobody || (setgroups(0, NULL) | setgid(NOBODY) | setuid(NOBODY)) == 0);
    // The tests may run in the background or under nohup, where these are ignored.
    signal(SIGHUP, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    check(fexecve(program, words, environ) == 0);
}
