// A 32-bit child runs on, and is reported.
// prepare: gcc -m32 -O2 -static -nostdlib -fno-pie $SOURCES/cases/child_of_32_bits.c -o child
// shows: 32-bit process
// warns: runs 32-bit code
#ifdef __i386__
static int call(int number, int first, int second, int third, int fourth) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third), "S"(fourth) : "memory");
    return number;
}

void _start(void) {
    enum { EXIT = 1, EPOLL_CREATE = 254, EPOLL_WAIT = 256 };
    for (int epoll = call(EPOLL_CREATE, 1, 0, 0, 0), event[3];;) {
        for (volatile int i = 0; i < 500000; i++) {}
        if (call(EPOLL_WAIT, epoll, (int)event, 1, 1) != 0)
            call(EXIT, 1, 0, 0, 0);
    }
}
#else
#include "case.h"

SAMPLED(work)

int main(void) {
    pid_t child = fork();
    if (child == 0)
        check(execl("./child", "child", NULL) == 0);
    FOR_A_WHILE work();
    kill(child, SIGTERM);
    check(status_of(child) == SIGTERM);
}
#endif
