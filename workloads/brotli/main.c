/* Compresses and decompresses files at several levels. Arguments: ROUNDS FILE... */
#include <malloc.h>
#include <string.h>

#include "../read_file.h"
#include "brotli/decode.h"
#include "brotli/encode.h"

/* Fast levels are repeated, so that each takes a like share of the time. */
static const struct { int quality, times; } levels[] = {{1, 30}, {4, 10}, {6, 6}, {9, 2}, {10, 1}};

int main(int argc, char **argv) {
    if (argc < 3) return fprintf(stderr, "usage: %s ROUNDS FILE...\n", argv[0]), 2;
    /* Or the kernel spends as long clearing fresh tables as the encoder spends filling them. */
    mallopt(M_MMAP_MAX, 0), mallopt(M_TRIM_THRESHOLD, -1);
    uint64_t checksum = 0;
    for (int i = 2; i < argc; i++) {
        size_t size;
        uint8_t *data = (uint8_t *)read_file(argv[i], &size);
        size_t room = BrotliEncoderMaxCompressedSize(size);
        uint8_t *packed = malloc(room), *unpacked = malloc(size);
        for (size_t level = 0; level < sizeof levels / sizeof *levels; level++)
            for (int left = atoi(argv[1]) * levels[level].times; left > 0; left--) {
                size_t used = room, back = size;
                BrotliEncoderCompress(levels[level].quality, 18, BROTLI_MODE_TEXT, size, data, &used, packed);
                BrotliDecoderDecompress(used, packed, &back, unpacked);
                if (back != size || memcmp(data, unpacked, size)) return fprintf(stderr, "data differs\n"), 1;
                checksum = checksum * 1000003 + used;
            }
        free(data), free(packed), free(unpacked);
    }
    printf("checksum %016llx\n", (unsigned long long)checksum);
    return 0;
}
