// Compiled on its own and embedded in nbody.cu, which loads it through the driver API.
#include "nbody_motion.h"

extern "C" __global__ void move_bodies(const Body *before, Body *after, int count)
{
    int stride = gridDim.x * blockDim.x;
    for (int body = blockIdx.x * blockDim.x + threadIdx.x; body < count; body += stride)
        after[body] = moved(before[body], before, count);
}
