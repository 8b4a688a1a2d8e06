/* Shares a fixed amount of sorting among the number of threads given. */
#include <pthread.h>
#include <stdlib.h>

enum { ROUNDS = 2000, LENGTH = 12000 };

static _Atomic int next_round;

static int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void *work(void *unused) {
    int numbers[LENGTH];
    for (unsigned seed; (seed = next_round++) < ROUNDS;) {
        for (int i = 0; i < LENGTH; i++)
            numbers[i] = rand_r(&seed);
        qsort(numbers, LENGTH, sizeof *numbers, compare);
    }
    return unused;
}

int main(int count, char **arguments) {
    int threads = count > 1 ? atoi(arguments[1]) : 1;
    pthread_t ids[threads];
    for (int i = 0; i < threads; i++)
        pthread_create(&ids[i], NULL, work, NULL);
    for (int i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
}
