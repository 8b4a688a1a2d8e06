// No other thread writes to the private copies, so a wait would fill each burst.
// shows: spin loop
#include "case.h"

static atomic_int is_done;

static void *spin(void *unused) {
    while (!is_done) {}
    return NULL;
}

int main(void) {
    pthread_t thread = start(spin);
    FOR_A_WHILE usleep(10000);
    is_done = 1;
    pthread_join(thread, NULL);
}
