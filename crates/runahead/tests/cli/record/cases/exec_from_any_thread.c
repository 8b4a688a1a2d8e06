// An exec ends the other threads, held or not, and gives its own the id of the first.
#include "case.h"

SAMPLED(before_exec)
SAMPLED(in_bystander)

static char *end;

static void *bystander(void *unused) {
    for (;;)
        in_bystander();
}

static void *starter(void *unused) {
    for (int i = 0; i < 200; i++)
        before_exec();
    if (now() > atof(end))
        exit(0);
    check(execl("./exec_from_any_thread", "again", end, NULL) == 0);
    return NULL;
}

int main(int count, char **words) {
    end = words[1];
    check(end || asprintf(&end, "%f", now() + atof(getenv("MILLISECONDS"))) > 0);
    start(bystander);
    if ((long)now() % 2)
        start(starter), bystander(NULL);
    starter(NULL);
}
