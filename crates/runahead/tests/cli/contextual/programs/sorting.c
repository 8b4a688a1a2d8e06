// Direct and indirect calls, recursion, a callback, and work outside the root.
#include "common.h"

static FUNCTION int compare(const void *a, const void *b) {
  leaf();
  return *(const int *)a - *(const int *)b;
}
static FUNCTION int twice(int x) { return 2 * x; }
static FUNCTION int odd(int x) {
  if (x % 3) leaf();
  return x | 1;
}
static int (*volatile steps[])(int) = {twice, odd};

FUNCTION int descend(int n) {
  if (n == 0) return 1;
  int sum = descend(n - 1) + steps[n & 1](n);
  EFFECT();
  return sum;
}

FUNCTION int root(int seed) {
  int values[20];
  for (int i = 0; i < 20; i++) values[i] = steps[i % 5 == 0](seed * 7919 * i % 101);
  qsort(values, 20, sizeof *values, compare);
  if (seed % 10 == 0) return descend(seed % 7);
  return values[3];
}

int main(void) {
  long sum = 0;
  for (int i = 0; i < 1000; i++) sum += root(i) + odd(i);
  printf("%ld\n", sum);
}
