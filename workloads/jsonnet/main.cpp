// Evaluates a Jsonnet file, and prints the result.
#include <cstdio>

extern "C" {
#include "libjsonnet.h"
}

int main(int argc, char **argv) {
    if (argc != 2) return std::fprintf(stderr, "usage: %s FILE\n", argv[0]), 2;
    int failed = 0;
    const char *result = jsonnet_evaluate_file(jsonnet_make(), argv[1], &failed);
    std::fputs(result, failed ? stderr : stdout);
    return failed;
}
