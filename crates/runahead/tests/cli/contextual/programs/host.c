// Opens the library twice, and calls it 5 times each time.
#include <dlfcn.h>

#include "common.h"

FUNCTION void *root(void *function) {
  for (int i = 0; i < 5; i++) ((void (*)(void))function)();
  return NULL;
}

int main(void) {
  for (int round = 0; round < 2; round++) {
    pthread_t id;
    void *library = dlopen("./library.so", RTLD_NOW);
    if (!library) return puts(dlerror());
    pthread_create(&id, NULL, root, dlsym(library, "library_root"));
    pthread_join(id, NULL);
    dlclose(library);
  }
}
