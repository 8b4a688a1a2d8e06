// The kernel drops an ignored signal at once, unless its thread is traced.
#define STORM SIGWINCH
#include "trusting.c"
