#include "common.h"

// More than the loader could place if the runtime asked for static TLS.
__thread volatile char large[1 << 20];

FUNCTION void library_root(void) {
  large[0] = 1;
  leaf();
}
