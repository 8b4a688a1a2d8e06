// Arguments: how many waves of four threads. Each thread enters the root 10 * 1000 times.
#include "common.h"

static pthread_barrier_t together;

FUNCTION void root(int depth) {
  leaf();
  if (depth > 1) root(depth - 1);
  EFFECT();
}

FUNCTION void *thread(void *unused) {
  pthread_barrier_wait(&together);
  for (int i = 0; i < 1000; i++) root(10);
  return unused;
}

static long mapped_pages(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%ld", &pages) != 1) abort();
  fclose(file);
  return pages;
}

int main(int argc, char **argv) {
  long first = 0;
  pthread_barrier_init(&together, NULL, 4);
  for (int wave = 0; wave < atoi(argv[1]); wave++) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, thread, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    if (wave == 0) first = mapped_pages();
  }
  printf("%ld\n", mapped_pages() - first);
}
