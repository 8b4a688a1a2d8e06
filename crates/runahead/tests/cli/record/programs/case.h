// What the test programs share. Each checks itself, and ends with status 0 if all is well.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define check(condition) \
    ((condition) ? (void)0 \
                 : (dprintf(1, "%s:%d: %s (%m)\n", __FILE__, __LINE__, #condition), _exit(1)))

// Defines a function that computes for about 50 microseconds.
#define WORK(name) \
    __attribute__((noipa)) unsigned name(void) { \
        unsigned x = 1; \
        for (int i = 0; i < 20000; i++) \
            x = x & 1 ? x * 3 + 1 + i : x / 2; \
        return x; \
    }
// The same, for a function that the recording must hold.
#define SAMPLED(name) WORK(name)

static inline double milliseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static inline double now(void) { return milliseconds(CLOCK_MONOTONIC); }

// Repeats a statement for the time that the test asks for, which is longer on a busy machine.
#define FOR_A_WHILE for (double end_ = now() + atof(getenv("MILLISECONDS")); now() < end_;)

static inline pthread_t start(void *(*function)(void *)) {
    pthread_t thread;
    check(pthread_create(&thread, NULL, function, NULL) == 0);
    return thread;
}

static inline int status_of(pid_t child) {
    int status;
    check(waitpid(child, &status, 0) == child);
    return status;
}

static inline void wait_until_others_sleep(void) {
    glob_t threads;
    check(glob("/proc/self/task/*/stat", 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; usleep(1000)) {
        int id;
        char state;
        FILE *stat = fopen(threads.gl_pathv[i], "r");
        check(fscanf(stat, "%d %*s %c", &id, &state) == 2);
        fclose(stat);
        i += id == gettid() || state == 'S';
    }
}

// Starts a process that sends us `signal` every few milliseconds, for as long as we live.
static inline void storm(int signal) {
    pid_t us = getpid();
    if (fork() == 0) {
        closefrom(0);
        while (getppid() == us && kill(us, signal) == 0)
            usleep(1000 + rand() % 2000);
        _exit(0);
    }
}

enum { STREAM_BLOCK = 1 << 18 };

// The same bytes on each call, which show any that are lost or repeated.
static inline const unsigned char *stream_block(void) {
    static unsigned char block[STREAM_BLOCK];
    if (!block[1])
        for (int i = 0; i < STREAM_BLOCK; i++)
            block[i] = i % 251;
    return block;
}

// Starts a process that reads `ends[0]` to its end, and fails unless that was whole blocks.
static inline pid_t start_reader(int ends[2]) {
    const unsigned char *block = stream_block();
    pid_t reader = fork();
    if (reader != 0)
        return close(ends[0]), reader;
    dup2(ends[0], 0);
    closefrom(3);
    unsigned char bytes[1 << 14];
    size_t at = 0;
    for (ssize_t count = 1; count != 0; at = (at + count) % STREAM_BLOCK) {
        count = read(0, bytes, MIN(STREAM_BLOCK - at, sizeof bytes));
        check(count >= 0 && memcmp(bytes, block + at, count) == 0);
    }
    check(at == 0);
    _exit(0);
}
