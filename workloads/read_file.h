#include <stdio.h>
#include <stdlib.h>

/* The whole file, with a NUL after it. Exits if it cannot be read. */
static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END)) perror(path), exit(1);
    char *text = (char *)calloc((*size = ftell(file)) + 1, 1);
    rewind(file);
    if (fread(text, 1, *size, file) != *size) perror(path), exit(1);
    fclose(file);
    return text;
}
