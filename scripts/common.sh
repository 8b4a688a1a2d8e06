# Shared by the scripts in this folder, which source it from the root of the project.
# shellcheck shell=bash disable=SC2034

# The LLVM release whose tools judge our output in tests and benchmarks.
llvm_version=22
target=${CARGO_TARGET_DIR:-target}
linters=$target/linters
page=crates/report/page

# rustup's folder is on PATH only in shells started after it was installed.
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

fail() {
    echo "$0: $*" >&2
    exit 1
}

find_clang() {
    command -v "clang-$llvm_version" || command -v clang
}
