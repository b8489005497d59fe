/* Stands in for the CUDA runtime, which cannot start on the simulated driver. Like the real one, it
 * is built without debug lines, keeps its work in private functions with meaningless names, starts
 * under pthread_once, and makes several driver calls for one call of its own. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    MAX_KERNELS = 64,
    PTX_VERSION = 75
};

static struct kernel {
    const void *host_function;
    const char *name;
} kernels[MAX_KERNELS];
static int kernel_count;
static CUmodule module;

static struct configuration {
    dim3 grid;
    dim3 block;
    size_t shared_bytes;
    cudaStream_t stream;
} configuration;

static void libcudart_static_01(void)
{
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuModuleLoadData(&module, "any image"))
        abort();
}

static void libcudart_static_02(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, libcudart_static_01);
}

static cudaError_t libcudart_static_03(void *to, const void *from, size_t bytes)
{
    libcudart_static_02();
    CUresult result = cuCtxSynchronize();
    return (cudaError_t)(result ? result : cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, bytes));
}

/* The real functions each load their own name, for profilers. */
static const char *volatile current_call;

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    current_call = __func__;
    return libcudart_static_03(to, from, bytes);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    current_call = __func__;
    return libcudart_static_03(to, from, bytes);
}

struct callback {
    cudaStreamCallback_t function;
    void *data;
};

static void libcudart_static_trampoline(CUstream stream, CUresult status, void *data)
{
    struct callback *callback = data;
    callback->function(stream, (cudaError_t)status, callback->data);
    free(callback);
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *data,
                                  unsigned flags)
{
    current_call = __func__;
    libcudart_static_02();
    struct callback *callback = malloc(sizeof *callback);
    if (!callback)
        return cudaErrorMemoryAllocation;
    *callback = (struct callback){function, data};
    return (cudaError_t)cuStreamAddCallback(stream, libcudart_static_trampoline, callback, flags);
}

cudaError_t cudaMalloc(void **pointer, size_t bytes)
{
    current_call = __func__;
    libcudart_static_02();
    return (cudaError_t)cuMemAlloc((CUdeviceptr *)pointer, bytes);
}

cudaError_t cudaFree(void *pointer)
{
    current_call = __func__;
    return (cudaError_t)cuMemFree((CUdeviceptr)pointer);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    current_call = __func__;
    return (cudaError_t)cuStreamSynchronize(stream);
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    current_call = __func__;
    CUfunction handle = NULL;
    for (int i = 0; i < kernel_count; i++)
        if (kernels[i].host_function == function)
            cuModuleGetFunction(&handle, module, kernels[i].name);
    return (cudaError_t)cuLaunchKernel(handle, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                       shared_bytes, stream, arguments, NULL);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *function,
                                void **arguments)
{
    return cudaLaunchKernel(function, launch->gridDim, launch->blockDim, arguments,
                            launch->dynamicSmemBytes, launch->stream);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function)
{
    *kernel = (cudaKernel_t)function;
    return (cudaError_t)cuModuleLoadData(&module, "loaded lazily");
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    libcudart_static_02();
    configuration = (struct configuration){grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    *grid = configuration.grid;
    *block = configuration.block;
    *shared_bytes = configuration.shared_bytes;
    *stream = configuration.stream;
    return cudaSuccess;
}

void __cudaRegisterFunction(void **binary, const char *function, char *device_function,
                            const char *name)
{
    if (kernel_count == MAX_KERNELS)
        abort();
    kernels[kernel_count++] = (struct kernel){function, name};
}

cudaError_t cudaGetDevice(int *device)
{
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    return (cudaError_t)cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function)
{
    *attributes =
        (struct cudaFuncAttributes){.ptxVersion = PTX_VERSION, .binaryVersion = PTX_VERSION};
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return "an error";
}

const char *cudaGetErrorName(cudaError_t error)
{
    return "an error";
}

cudaError_t cudaGetLastError(void)
{
    return cudaSuccess;
}

cudaError_t cudaPeekAtLastError(void)
{
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    return cudaSuccess;
}

void **__cudaRegisterFatBinary(void *image)
{
    return image;
}

void __cudaRegisterFatBinaryEnd(void **binary)
{
}

void __cudaUnregisterFatBinary(void **binary)
{
}

void __cudaRegisterVar(void **binary)
{
}

char __cudaInitModule(void **binary)
{
    return 1;
}
