// Replaces functions of the C library with instrumented ones.
#include "common.h"

static _Alignas(16) char heap[1 << 20];
static size_t used;

void *malloc(size_t size) { return heap + __atomic_fetch_add(&used, (size | 15) + 1, __ATOMIC_RELAXED); }
void *calloc(size_t count, size_t size) { return malloc(count * size); }
void free(void *block) {}

void *memset(void *start, int byte, size_t size) {
  for (volatile char *at = start; size > 0; size--) *at++ = byte;
  return start;
}

char *volatile copy;

FUNCTION void *root(void *text) { return copy = strdup(text); }

int main(int argc, char **argv) {
  pthread_t id;
  pthread_create(&id, NULL, root, argv[0]);
  pthread_join(id, NULL);
  root(argv[0]);
}
