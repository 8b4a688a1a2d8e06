// What a user of compiler-rt adds to a program: LLVM's own writer, run at exit into $DUMP_FILE.
#include <cstdlib>

#include "llvm/ProfileData/PGOCtxProfWriter.h"
#include "llvm/Support/raw_ostream.h"

extern "C" void __llvm_ctx_profile_start_collection(unsigned);
extern "C" bool __llvm_ctx_profile_fetch(llvm::ctx_profile::ProfileWriter &);

static struct Dump {
  Dump() { __llvm_ctx_profile_start_collection(0); }
  ~Dump() {
    std::error_code error;
    llvm::raw_fd_ostream file(std::getenv("DUMP_FILE"), error);
    llvm::PGOCtxProfileWriter writer(file);
    if (error || !__llvm_ctx_profile_fetch(writer)) std::abort();
  }
} dump;
