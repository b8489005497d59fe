/* Host functions, through the runtime's trampoline and straight to the driver. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <unistd.h>

#define SLEEP_US 60000

static void through_runtime(cudaStream_t stream, cudaError_t status, void *data)
{
    usleep(SLEEP_US);
}

static void through_driver(CUstream stream, CUresult status, void *data)
{
    usleep(SLEEP_US);
}

int main(void)
{
    /* The program's own data may start with a function too. */
    void *data[] = {(void *)main};
    return cudaStreamAddCallback(NULL, through_runtime, data, 0) ||
           cuStreamAddCallback(NULL, through_driver, data, 0) ||
           cuStreamAddCallback(NULL, through_driver, (void *)8, 0) || cuStreamSynchronize(NULL);
}
