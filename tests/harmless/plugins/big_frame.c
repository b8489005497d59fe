/* Built with two sizes of frame, so that one return address has two layouts. */
#include <cuda.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 65536
#endif

int plugin(void);

int plugin(void)
{
    char frame[FRAME_BYTES];
    __asm__ volatile("" : : "r"(frame) : "memory");
    int result = (int)cuInit(0);
    __asm__ volatile("" : : "r"(frame) : "memory");
    return result;
}
