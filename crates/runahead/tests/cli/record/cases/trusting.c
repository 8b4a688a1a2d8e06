// Trusts every count and every timeout, as a program with no signal handlers may.
#include "case.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>

SAMPLED(work)

// Checks a call that must take at least a millisecond.
#define check_wait(condition) \
    do { \
        work(); \
        double before = now(); \
        check(condition); \
        check(now() - before >= 1); \
    } while (0)

static void waits(int epoll, int quiet_socket) {
    struct timespec millisecond = {0, 1000000};
    struct epoll_event event;
    sigset_t none;
    sigemptyset(&none);
    check_wait(epoll_wait(epoll, &event, 1, 1) == 0);
    check_wait(nanosleep(&millisecond, NULL) == 0);
    check_wait(poll(NULL, 0, 1) == 0);
    check_wait(sigtimedwait(&none, NULL, &millisecond) == -1 && errno == EAGAIN);
    check(recv(quiet_socket, &event, 1, 0) == -1 && errno == EAGAIN);
}

int main(void) {
#ifdef STORM
    storm(STORM);
#endif
    static char bytes[STREAM_BLOCK];
    int pipe_ends[2], out[2], in[2], quiet[2], zero = open("/dev/zero", O_RDONLY);
    check(pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, out) == 0);
    pid_t readers[] = {start_reader(pipe_ends), start_reader(out)};
    char *block = (char *)stream_block();
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, in) == 0);
    if (fork() == 0) {
        dup2(in[1], 0);
        closefrom(1);
        while (write(0, block, STREAM_BLOCK) == STREAM_BLOCK) {}
        _exit(0);
    }
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, quiet) == 0);
    setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1000}, sizeof(struct timeval));
    struct iovec parts[] = {{block, 70000}, {block + 70000, STREAM_BLOCK - 70000}};
    int epoll = epoll_create1(0);
    FOR_A_WHILE {
        for (int i = 0; i < 20; i++)
            work();
        check(write(pipe_ends[1], block, STREAM_BLOCK) == STREAM_BLOCK);
        check(writev(pipe_ends[1], parts, 2) == STREAM_BLOCK);
        check(send(out[1], block, STREAM_BLOCK, 0) == STREAM_BLOCK);
        check(sendmsg(out[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) == STREAM_BLOCK);
        check(recv(in[0], bytes, STREAM_BLOCK, MSG_WAITALL) == STREAM_BLOCK);
        check(memcmp(bytes, block, STREAM_BLOCK) == 0);
        check(getrandom(bytes, STREAM_BLOCK, 0) == STREAM_BLOCK);
        check(read(zero, bytes, STREAM_BLOCK) == STREAM_BLOCK);
        waits(epoll, quiet[0]);
    }
    closefrom(3);
    check(status_of(readers[0]) == 0 && status_of(readers[1]) == 0);
    puts("all was whole");
}
