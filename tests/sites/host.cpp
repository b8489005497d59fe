/* Calls CUDA from the places where a site is easy to get wrong. */
#include "../sites/thrust/helper.h"
#include "vendor/thrust/visit.h"

#include <cuda.h>
#include <cuda_runtime.h>

static int *device;
static int value;

extern "C" __attribute__((noinline)) void cudaMemcpyWrapper(void)
{
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDefault); // wrapper
    value++;
}

__attribute__((noinline)) void ends_with_a_copy(void)
{
    value++;
    cudaMemcpy(device, &value, sizeof value, cudaMemcpyDefault); // last copy
}

__attribute__((noinline)) void ends_with_a_driver_call(void)
{
    value++;
    cuStreamSynchronize(nullptr); // last driver call
}

__attribute__((noinline)) void ends_in_two_ways(bool wait)
{
    if (wait)
        cuCtxSynchronize(); // one way
    else
        cuMemsetD8((CUdeviceptr)device, 0, 1);
}

int main(int count, char **)
{
    cudaMalloc(&device, sizeof value); // template of the runtime
    value = cuda::read_back(device);
    cudaMemcpyWrapper();
    ends_with_a_copy();
    ends_with_a_driver_call();
    ends_in_two_ways(count > 0); // two ways
    auto store = [](int seen) {
        cudaMemcpy(device, &seen, sizeof seen, cudaMemcpyDefault); // lambda
    };
    thrust::visit(device, store); // vendored
    return 0;
}
