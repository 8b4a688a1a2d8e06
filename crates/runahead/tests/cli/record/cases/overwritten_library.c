// A library is written over in place and loaded again, so that its mapping looks the same.
// prepare: for name in one two; do gcc -O2 -I$SOURCES/programs -shared -fPIC -DNAME=$name $SOURCES/cases/libraries.c -o $name.so; done
// sampled: two
#include "case.h"
#include <dlfcn.h>

static void run(const char *copy, const char *name) {
    check(system(copy) == 0);
    void *library = dlopen("./plugin.so", RTLD_NOW);
    unsigned (*function)(void) = dlsym(library, name);
    FOR_A_WHILE function();
    dlclose(library);
}

int main(void) {
    run("cp one.so plugin.so", "one");
    run("cp two.so plugin.so", "two");
}
