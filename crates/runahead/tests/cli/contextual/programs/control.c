// Each argument is a step: a number of calls of the root, or something to ask of the runtime.
#include "common.h"

int runahead_ctx_write(const char *path);
void __llvm_ctx_profile_start_collection(unsigned seconds);
void __llvm_ctx_profile_free(void);

FUNCTION void recurse(long depth, int ways) {
  if (depth > 0) recurse(depth - 1, ways);
  if (depth > 0 && ways > 1) recurse(depth - 1, ways);
  EFFECT();
}

// Writes over the link from its caller, as a wild pointer might.
FUNCTION void damage(void) {
  long *link;
  __asm__ volatile("mov %%fs:__llvm_ctx_profile_callsite@tpoff, %0" : "=r"(link));
  *link = 0x1230;
}

FUNCTION void root(const char *step) {
  leaf();
  if (!strcmp(step, "deep")) recurse(100000, 1);
  if (!strcmp(step, "wide")) recurse(17, 2);
  if (!strcmp(step, "damage")) damage();
  if (strstr(step, ".ctxprof") && runahead_ctx_write(step)) exit(3);
}

int main(int argc, char **argv) {
  for (char **step = argv + 1; *step; step++) {
    if (!strcmp(*step, "start")) __llvm_ctx_profile_start_collection(0);
    else if (!strcmp(*step, "detect")) __llvm_ctx_profile_start_collection(1000);
    else if (!strcmp(*step, "sleep")) usleep(1100000);
    else if (!strcmp(*step, "free")) __llvm_ctx_profile_free();
    else if (!strcmp(*step, "signal")) raise(SIGUSR2);
    else if (!strcmp(*step, "chdir")) (void)!chdir("/");
    else if (!strcmp(*step, "kill")) raise(SIGKILL);
    else if (!atoi(*step)) root(*step);
    else for (int i = atoi(*step); i > 0; i--) root("");
  }
}
