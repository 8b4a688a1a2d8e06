#include "shared.h"

int main(int count, char **words) {
    word x = count;
    for (int i = 0; i < 30000; i++)
        x = mix(work(x, 1000));
    return x == 1;
}
