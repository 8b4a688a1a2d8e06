// Two kinds of request, under functions that run once.
#include "common.h"

static volatile unsigned state;

FUNCTION void churn(int steps) {
  for (int i = 0; i < steps; i++) state = state * 31 + i;
}
FUNCTION void large_request(void) {
  churn(300);
  churn(300);
  for (int i = 0; i < 300; i++) state = state * 33 + i;
}
FUNCTION void small_request(void) {
  churn(100);
  for (int i = 0; i < 200; i++) state = state * 37 + i;
}
FUNCTION void serve(void) {
  for (int i = 0; i < 100000; i++) {
    large_request();
    small_request();
  }
}

int main(void) {
  serve();
  EFFECT();
}
