// Roots that are left without returning, and one root under another.
#include "common.h"

static jmp_buf back;

FUNCTION void outside(void) { EFFECT(); }
FUNCTION void callback(void) { EFFECT(); }

FUNCTION void inner(void) { leaf(); }

FUNCTION void root(int how) {
  static pthread_once_t never;
  pthread_once_t once = never;
  inner();
  pthread_once(&once, callback);
  leaf();
  if (how == 1) throw 1;
  if (how == 2) longjmp(back, 1);
  if (how == 3) pthread_exit(nullptr);
}

FUNCTION void *thread(void *unused) {
  root(3);
  return unused;
}

int main() {
  for (volatile int i = 0; i < 300; i = i + 1) {
    try {
      if (!setjmp(back)) root(i % 3);
    } catch (int) {
    }
    outside();
  }
  pthread_t id;
  pthread_create(&id, nullptr, thread, nullptr);
  pthread_join(id, nullptr);
}
