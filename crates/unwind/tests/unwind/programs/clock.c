/* Runs the vDSO, and loads and unloads a library. */
#include <dlfcn.h>
#include <time.h>

int main(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return !time(0) || dlclose(dlopen("libdl.so.2", RTLD_LAZY));
}
