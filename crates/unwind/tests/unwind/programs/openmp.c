#include "common.h"

int main(void) {
    BREAKPOINT();
#pragma omp parallel num_threads(3)
    {
#pragma omp for schedule(static)
        for (int i = 0; i < 6; i++) KEEP(nest(i));
#pragma omp task
        KEEP(nest(2));
    }
}
