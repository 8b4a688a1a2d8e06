// Libraries come and go at one address.
// prepare: for name in one two; do gcc -O2 -I$SOURCES/programs -shared -fPIC -DNAME=$name $SOURCES/cases/libraries.c -o $name.so; done
// sampled: one two
// options: --verify
#include "case.h"
#include <dlfcn.h>

#ifdef NAME
WORK(NAME)
#else
static void run(const char *path, const char *name, int calls) {
    void *library = dlopen(path, RTLD_NOW);
    unsigned (*function)(void) = dlsym(library, name);
    while (calls--)
        function();
    dlclose(library);
}

int main(void) {
    FOR_A_WHILE {
        run("./one.so", "one", 200);
        run("./two.so", "two", 200);
    }
}
#endif
