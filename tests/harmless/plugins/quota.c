/* A second preload, which hooks cuMemAlloc by way of the resolver. It looks the real call up when
 * it first needs it, or under QUOTA_EAGER at once. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static CUresult (*real)(CUdeviceptr *, size_t);

static void find_real(void)
{
    real = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemAlloc_v2");
}

static CUresult allocate(CUdeviceptr *address, size_t bytes)
{
    if (!real)
        find_real();
    volatile CUresult result = bytes > 1000 ? CUDA_ERROR_OUT_OF_MEMORY : real(address, bytes);
    return result;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    if (getenv("QUOTA_EAGER"))
        find_real();
    __typeof__(&cuGetProcAddress) next = dlsym(RTLD_NEXT, "cuGetProcAddress_v2");
    CUresult result = next(name, function, version, flags, status);
    if (result == CUDA_SUCCESS && strcmp(name, "cuMemAlloc") == 0)
        *function = allocate;
    return result;
}
