// flags: -static
#include "case.h"

SAMPLED(work)

int main(void) {
    FOR_A_WHILE work();
}
