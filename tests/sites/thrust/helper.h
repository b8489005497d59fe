/* The user's own code, in a folder with a library's name. */
#pragma once

#include <cuda_runtime_api.h>

namespace cuda
{
inline int read_back(const int *device)
{
    int value = 0;
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDefault); // own header
    return value;
}
} // namespace cuda
