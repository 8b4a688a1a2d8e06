#include <stdio.h>

unsigned work(unsigned rounds);

int main(void) {
  printf("%u\n", work(20000000));
  return 0;
}
