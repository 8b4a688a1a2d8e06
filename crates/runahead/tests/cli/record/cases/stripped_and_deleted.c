// A program with no symbols goes on after its file has been replaced.
// flags: -s -no-pie
// prepare: rm -f copy; cp stripped_and_deleted copy
// shows: /copy","identity":"build id
#include "case.h"

WORK(work)

int main(int count, char **words) {
    if (count == 1)
        check(execl("./copy", "copy", "again", NULL) == 0);
    check(unlink("copy") == 0 && creat("copy", 0755) >= 0);
    FOR_A_WHILE work();
}
