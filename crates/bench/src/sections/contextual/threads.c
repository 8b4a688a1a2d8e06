// Arguments: threads at once, waves of them, and root entries for each thread. An entry is 128 calls.
#include <pthread.h>
#include <stdlib.h>

static pthread_barrier_t together;

__attribute__((noinline)) void branch(int depth) {
  if (depth > 0) {
    branch(depth - 1);
    branch(depth - 1);
  }
  __asm__ volatile("");
}

__attribute__((noinline)) void root(void) { branch(6); }

static void *thread(void *entries) {
  for (long i = 0; i < (long)entries; i++) root();
  pthread_barrier_wait(&together);
  return NULL;
}

int main(int argc, char **argv) {
  int count = atoi(argv[1]);
  pthread_t threads[count];
  pthread_barrier_init(&together, NULL, count);
  for (int wave = atoi(argv[2]); wave > 0; wave--) {
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, thread, (void *)atol(argv[3]));
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  }
}
