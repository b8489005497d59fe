/* With --gc-sections, the rows of the unused function's lines are left over the live code's. */
#include <cuda.h>
#include <stdio.h>

#define FOUR_TIMES(code) code code code code
#define OFTEN(code) FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(code)))))

void unused(void);

void unused(void)
{
    OFTEN(puts("never");)
}

int main(void)
{
    CUcontext context;
    cuInit(0);                             // starts
    cuDevicePrimaryCtxRetain(&context, 0); // retains
    return 0;
}
