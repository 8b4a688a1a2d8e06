// Code is rewritten at one address, and by itself. A stale translation would diverge.
// options: --verify
// shows: [generated]
#include "case.h"
#include <sys/mman.h>

int main(void) {
    unsigned char loop[] = {
        0x31, 0xc0,                   // xor %eax, %eax
        0x88, 0x05, 0x01, 0, 0, 0,    // mov %al, 1(%rip), or else nops
        0x04, 0x00,                   // add $step, %al
        0x05, 0, 0, 0, 0,             // add $step, %eax
        0xff, 0xcf, 0x75, 0xef, 0xc3, // dec %edi; jnz; ret
    };
    unsigned char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned (*run)(int) = (void *)code;
    unsigned step = 0;
    FOR_A_WHILE {
        memcpy(code, loop, sizeof loop);
        run(100);
        memset(code + 2, 0x90, 6);
        code[9] = 0;
        code[11] = ++step % 256;
        check(run(100000) == step % 256 * 100000);
    }
}
