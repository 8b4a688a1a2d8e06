// In its own mount and pid namespaces, a program runs from a file that only it can see.
// shows: /hidden/copy","identity":"build id
#include "case.h"
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

WORK(work)

int main(int count, char **words) {
    if (count > 1) {
        check(getpid() == 1);
        FOR_A_WHILE work();
        return 0;
    }
    int user = getuid(), group = getgid();
    check(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID) == 0);
    dprintf(open("/proc/self/setgroups", O_WRONLY), "deny");
    dprintf(open("/proc/self/uid_map", O_WRONLY), "0 %d 1", user);
    dprintf(open("/proc/self/gid_map", O_WRONLY), "0 %d 1", group);
    mkdir("hidden", 0777);
    check(mount("none", "hidden", "tmpfs", 0, NULL) == 0);
    pid_t child = fork();
    if (child == 0)
        check(system("cp namespaces hidden/copy") == 0 && execl("hidden/copy", "copy", "", NULL) == 0);
    check(status_of(child) == 0);
}
