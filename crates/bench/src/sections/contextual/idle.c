// A runtime that does nothing, to show what the compiler's instrumentation costs by itself.
__thread void *__llvm_ctx_profile_expected_callee[2], *__llvm_ctx_profile_callsite[2];
static long counters[1 << 17];

void *__llvm_ctx_profile_start_context(void) { return counters; }
void *__llvm_ctx_profile_get_context(void) { return counters; }
void __llvm_ctx_profile_release_context(void) {}
