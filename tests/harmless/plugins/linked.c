/* Is linked against the driver. */
#include <cuda.h>

int plugin(void);

int plugin(void)
{
    return 100 + (int)cuInit(0);
}
