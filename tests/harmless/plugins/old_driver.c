/* A driver that has next to nothing, and that dlclose can unload. */
#include <cuda.h>

CUresult cuInit(unsigned flags)
{
    return CUDA_ERROR_NO_DEVICE;
}
