/* Repeats a short pattern of driver calls, one for each letter. It is for the simulated driver.
 *
 *     repeated_calls CALLS PATTERN */
#include <cuda.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_BYTES 65536

static CUstream stream, other_stream;
static CUevent event;
static CUfunction kernel;
static CUdeviceptr device_buffer;
static uint32_t word;

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        fprintf(stderr, "a driver call failed with error %d\n", result);
        exit(1);
    }
}

static void set_up(void)
{
    CUcontext context = NULL;
    CUmodule module = NULL;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, "any image"));
    check(cuModuleGetFunction(&kernel, module, "kernel"));
    check(cuMemAlloc(&device_buffer, BUFFER_BYTES));
    check(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    check(cuStreamCreate(&other_stream, CU_STREAM_DEFAULT));
    check(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
}

static CUresult launch(CUstream into, uint64_t ns)
{
    return cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, into, (void *[]){&ns}, NULL);
}

static CUresult allocate_and_free(void)
{
    CUdeviceptr address = 0;
    check(cuMemAlloc(&address, sizeof word));
    return cuMemFree(address);
}

static CUresult launch_in_new_stream(void)
{
    CUstream fresh = NULL;
    check(cuStreamCreate(&fresh, CU_STREAM_DEFAULT));
    check(launch(fresh, 0));
    return cuStreamDestroy(fresh);
}

static CUresult make_call(char letter, CUdeviceptr element)
{
    switch (letter) {
    case 'k':
        return launch(stream, 0);
    case 'K': /* slower than the host, so that the queue fills */
        return launch(stream, 5000);
    case 'o':
        return launch(other_stream, 0);
    case 'l':
        return launch(NULL, 0);
    case 'n':
        return launch_in_new_stream();
    case 'h':
        return cuMemcpyHtoDAsync(element, &word, sizeof word, stream);
    case 'd':
        return cuMemcpyDtoHAsync(&word, element, sizeof word, stream);
    case 'r':
        return cuEventRecord(event, stream);
    case 'w':
        return cuStreamWaitEvent(other_stream, event, 0);
    case 'e':
        return cuEventSynchronize(event);
    case 's':
        return cuStreamSynchronize(stream);
    case 'c':
        return cuCtxSynchronize();
    case 'q':
        return cuStreamQuery(stream);
    case 'a':
        return allocate_and_free();
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3 || !*argv[2]) {
        fputs("usage: repeated_calls CALLS PATTERN\n", stderr);
        return 2;
    }
    uint64_t total = strtoull(argv[1], NULL, 10);
    size_t length = strlen(argv[2]);
    set_up();
    for (uint64_t made = 0; made < total; made++)
        check(make_call(argv[2][made % length], device_buffer + made * sizeof word % BUFFER_BYTES));
    check(cuCtxSynchronize());
    return 0;
}
