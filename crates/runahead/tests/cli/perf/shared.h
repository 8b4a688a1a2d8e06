typedef unsigned long word;

static inline word mix(word x) {
    if (x % 16 == 3)
        x ^= x >> 7;
    return x * 2654435761u + 1;
}

word work(word x, int rounds);
