#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __cplusplus
#define FUNCTION extern "C" __attribute__((noinline))
#else
#define FUNCTION __attribute__((noinline))
#endif

// Keeps a call from being dropped or turned into a loop.
#define EFFECT() __asm__ volatile("" ::: "memory")

FUNCTION void leaf(void) { EFFECT(); }
