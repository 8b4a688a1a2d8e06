/* Code in no file, replaced in place by code with another frame. */
#include "common.h"
#include <string.h>
#include <sys/mman.h>

int main(void) {
    char *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long (*generated)(long, long (*)(long)) = (void *)page;
    BREAKPOINT();
    for (int size = 8; size < 100; size += 16) {
        /* sub rsp, size; call rsi; add rsp, size; ret */
        char code[] = {0x48, 0x83, 0xec, size, 0xff, 0xd6, 0x48, 0x83, 0xc4, size, 0xc3};
        memcpy(page, code, sizeof code);
        KEEP(generated(3, nest));
    }
    /* Only the frame pointer helps here: push rbp; mov rbp, rsp; call rsi; ud2 */
    memcpy(page, "\x55\x48\x89\xe5\xff\xd6\x0f\x0b", 8);
    generated(0, (void *)exit);
}
