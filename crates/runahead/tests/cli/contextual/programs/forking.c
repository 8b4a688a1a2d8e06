// Forks inside the root while another thread is in it. Prints the child's id.
#include "common.h"

static pthread_barrier_t step;

FUNCTION int root(int how) {
  if (how == 0) {
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return 0;
  }
  for (int i = 0; i < 100; i++) leaf();
  int child = fork();
  for (int i = 0; i < (child ? 20 : 3); i++) leaf();
  return child;
}

FUNCTION void *thread(void *unused) {
  root(0);
  return unused;
}

int main(void) {
  pthread_t id;
  pthread_barrier_init(&step, NULL, 2);
  pthread_create(&id, NULL, thread, NULL);
  pthread_barrier_wait(&step);
  int child = root(1);
  if (child == 0) return 0;
  waitpid(child, NULL, 0);
  pthread_barrier_wait(&step);
  pthread_join(id, NULL);
  printf("%d\n", child);
}
