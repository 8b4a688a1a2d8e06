// Fetches as LLVM 19 and 20 do, and prints each root's entries.
#include <stdbool.h>

#include "common.h"

void __llvm_ctx_profile_start_collection(void);
bool __llvm_ctx_profile_fetch(void *data, bool write(void *, const long *));

FUNCTION void root(void) { leaf(); }
static bool print(void *format, const long *node) { return printf(format, node[3]) > 0; }

int main(void) {
  root();
  __llvm_ctx_profile_start_collection();
  for (int i = 0; i < 7; i++) root();
  return !__llvm_ctx_profile_fetch("%ld\n", print);
}
