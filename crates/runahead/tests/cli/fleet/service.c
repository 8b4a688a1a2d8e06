/* With an argument it works for that many milliseconds of CPU time, or for ever if that is 0.
   Without, two threads answer each number on standard input with the steps of its hailstone
   sequences. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef WORK
#define WORK steps
#endif

__attribute__((noinline)) void *WORK(void *start) {
    unsigned long total = 0;
    for (unsigned long i = 1; i <= 1000; i++)
        for (unsigned long n = (unsigned long)start + i; n != 1; total++)
            n = n % 2 ? 3 * n + 1 : n / 2;
    return (void *)total;
}

void *volatile sink;

int main(int argc, char **argv) {
    if (argc > 1) {
        long limit = atol(argv[1]) * (CLOCKS_PER_SEC / 1000);
        for (unsigned long n = 0; !limit || clock() < limit; n++)
            sink = WORK((void *)(n % 1000));
        return 0;
    }
    for (unsigned long n; scanf("%lu", &n) == 1;) {
        pthread_t thread;
        void *theirs;
        if (pthread_create(&thread, NULL, WORK, (void *)(n + 1000)))
            return 1;
        void *ours = WORK((void *)n);
        pthread_join(thread, &theirs);
        printf("%lu\n", (unsigned long)ours + (unsigned long)theirs);
        fflush(stdout);
    }
    return 0;
}
