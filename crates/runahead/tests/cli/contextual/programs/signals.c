// Handlers at any instruction. Prints how often `leaf` and `handler` ran. With an argument, an
// uninstrumented handler jumps out instead.
#include <sys/time.h>

#include "common.h"

static volatile long handled, calls;
static sigjmp_buf back;

FUNCTION void in_handler(void) { EFFECT(); }
FUNCTION void other_root(void) { in_handler(); }

FUNCTION void handler(int number) {
  if (handled++ % 2) other_root();
  else in_handler();
}

FUNCTION __attribute__((noreturn)) void jump_out(int number) {
  handled++;
  siglongjmp(back, 1);
}

FUNCTION void middle(void) { leaf(); }
FUNCTION void root(void) {
  for (int i = 0; i < 100; i++) middle();
}

int main(int argc, char **argv) {
  struct itimerval often = {{0, 100}, {0, 100}}, never = {0};
  if (sigsetjmp(back, 1)) {
    middle();
  } else {
    signal(SIGALRM, argc > 1 ? jump_out : handler);
    setitimer(ITIMER_REAL, &often, NULL);
  }
  for (; handled < 1000; calls += 100) root();
  signal(SIGALRM, SIG_IGN);
  setitimer(ITIMER_REAL, &never, NULL);
  printf("%ld %ld\n", calls, handled);
}
