/* Trials of what the shim keeps about the driver's objects. */
#include "trials.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENDLESS_NS (3600000 * MS)
#define SHOW(call) printf("%s %d\n", #call, call)

static CUgraph nested_graph(CUfunction kernel)
{
    CUgraph inner = NULL, outer = NULL;
    CUgraphNode node;
    CUevent event = NULL;
    uint64_t ns = 0;
    CUDA_KERNEL_NODE_PARAMS launched = {
        .func = kernel,
        .gridDimX = 1,
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = 1,
        .blockDimY = 1,
        .blockDimZ = 1,
        .kernelParams = (void *[]){&ns},
    };
    SHOW(cuGraphCreate(&inner, 0));
    SHOW(cuGraphCreate(&outer, 0));
    SHOW(cuGraphAddKernelNode(&node, inner, NULL, 0, &launched));
    SHOW(cuGraphAddChildGraphNode(&node, outer, NULL, 0, inner));
    SHOW(cuGraphAddMemcpyNode(&node, outer, NULL, 0, &(CUDA_MEMCPY3D){0}, NULL));
    /* Not shown, since the shim's own events may have used up those that are to succeed. */
    if (cuEventCreate(&event, 0) == CUDA_SUCCESS)
        cuGraphAddEventRecordNode(&node, outer, NULL, 0, event);
    return outer;
}

#if CUDA_VERSION >= 12050
static CUgreenCtx new_green_context(CUstream *stream)
{
    CUgreenCtx green;
    CHECK(cuGreenCtxCreate(&green, NULL, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuGreenCtxStreamCreate(stream, green, CU_STREAM_NON_BLOCKING, 0));
    return green;
}
#endif

static CUcontext any_context(void)
{
    CUcontext context;
    if (cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS)
        return context;
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&context, NULL, 0, 0));
#else
    CHECK(cuCtxCreate(&context, 0, 0));
#endif
    return context;
}

/* Has the shim make each of its own driver calls, and needs none of them itself. */
void trial_every_own_call(void)
{
    CUmodule module;
    CUlibrary library;
    CUkernel from_library;
    CUstream stream;
    CUdeviceptr word;
    CUgraphExec exec;
    void *mapped;
    int value = 7;
    CHECK(cuInit(0));
    CHECK(cuCtxSetCurrent(any_context()));
    CUfunction kernel = load_kernel(&module, "slow");
    CHECK(cuLibraryLoadData(&library, "any image", NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&from_library, library, "other"));
    load_kernel(&module, "unused");
    CHECK(cuModuleUnload(module));
    SHOW(cuStreamCreateWithPriority(&stream, 0, 0));
    SHOW(cuMemAlloc(&word, sizeof value));
    /* Kernels' arguments are read only while there is host memory for them to point into. */
    SHOW(cuMemHostAlloc(&mapped, 1 << 20, CU_MEMHOSTALLOC_DEVICEMAP));
    SHOW(cuMemcpyHtoD(word, &value, sizeof value));
    SHOW(launch((CUfunction)from_library, stream, 0));
    SHOW(cuGraphInstantiateWithFlags(&exec, nested_graph(kernel), 0));
    SHOW(cuGraphLaunch(exec, stream));
    SHOW(launch(kernel, NULL, 100 * MS));
    value = 0;
    SHOW(cuMemcpyDtoH(&value, word, sizeof value));
    printf("value %d\n", value);
#if CUDA_VERSION >= 12050
    CUstream green_stream;
    CUgreenCtx green = new_green_context(&green_stream);
    SHOW(launch(kernel, green_stream, 0));
    SHOW(cuGreenCtxDestroy(green));
#endif
    SHOW(launch(kernel, stream, 100 * MS));
    /* Not shown, since the shim's own release may have been the one that was to succeed. */
    cuDevicePrimaryCtxRelease(0);
}

void trial_reused_handles(void)
{
    static const char *const names[] = {"before", "after"};
    CUfunction kernels[2];
    CUstream streams[2];
    open_stage();
    for (int i = 0; i < 2; i++) {
        CUmodule module;
        kernels[i] = load_kernel(&module, names[i]);
        streams[i] = new_stream(i ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
        CHECK(launch(kernels[i], streams[i], 200 * MS));
        /* The legacy stream joins only the second stream, which is a blocking one. */
        CHECK(cuStreamSynchronize(i ? NULL : streams[i]));
        CHECK(cuStreamDestroy(streams[i]));
        CHECK(cuModuleUnload(module));
    }
    require(kernels[0] == kernels[1] && streams[0] == streams[1], "the handles were reused");
}

void trial_green_context(void)
{
#if CUDA_VERSION >= 12050
    CUstream stream;
    open_stage();
    CUgreenCtx green = new_green_context(&stream);
    CHECK(launch(kernel_named("second"), stream, 200 * MS));
    CHECK(cuCtxSynchronize());
    /* The green context now holds the last retain, so its end is the primary one's. */
    CHECK(launch(kernel_named("third"), stream, 50 * MS));
    CHECK(cuDevicePrimaryCtxRelease(0));
    CHECK(cuGreenCtxDestroy(green));

    CUcontext context;
    CUmodule module;
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(launch(load_kernel(&module, "reborn"), NULL, 200 * MS));
    CHECK(cuCtxSynchronize());
#else
    skip("needs CUDA 12.5");
#endif
}

/* Kernels this short would have the watcher spin. Prints the microseconds that it all took. */
void trial_blocking_sync(void)
{
    CUmodule module;
    CHECK(cuInit(0));
    new_context(CU_CTX_SCHED_BLOCKING_SYNC);
    CUfunction kernel = load_kernel(&module, "brief");
    uint64_t start_ns = now_ns();
    for (int i = 0; i < 1000; i++)
        CHECK(launch(kernel, NULL, 300 * US));
    CHECK(cuCtxSynchronize());
    printf("%llu\n", (now_ns() - start_ns) / US);
}

void trial_too_many_pending(void)
{
    open_stage();
    CUfunction kernel = kernel_named("first");
    for (int i = 0; i < 20; i++) {
        CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
        for (int j = 0; j < 1000; j++)
            CHECK(launch(kernel, stream, j ? 0 : ENDLESS_NS));
    }
}

/* Every mark that the context may have ends up in the pool of one stream in sixteen. */
void trial_marks_in_other_pools(void)
{
    enum {
        POOLS = 16,
        STREAMS = 20 * POOLS
    };
    open_stage();
    CUfunction kernel = kernel_named("first");
    CUstream streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
        CHECK(cuStreamSynchronize(streams[i]));
    }
    unsigned *gate;
    CUdeviceptr gate_on_device;
    CHECK(cuMemAllocHost((void **)&gate, sizeof *gate));
    CHECK(cuMemHostGetDevicePointer(&gate_on_device, gate, 0));
    *gate = 0;
    for (int i = 0; i < STREAMS; i += POOLS) {
        CHECK(cuStreamWaitValue32(streams[i], gate_on_device, 1, CU_STREAM_WAIT_VALUE_EQ));
        for (int j = 0; j < 900; j++)
            CHECK(launch(kernel, streams[i], 0));
    }
    __atomic_store_n(gate, 1, __ATOMIC_SEQ_CST);
    CHECK(cuCtxSynchronize());
    sleep_ns(500 * MS);
    for (int j = 0; j < 500; j++)
        CHECK(launch(kernel, streams[1], 0));
}

void trial_pinned_meanwhile(void)
{
    static _Alignas(4096) char page[4096];
    CUdeviceptr word = open_stage()->word;
    for (int i = 0; i < 2; i++)
        CHECK(cuMemcpyDtoH(page, word, 4));
    CHECK(cuMemHostRegister(page, sizeof page, 0));
    for (int i = 0; i < 3; i++)
        CHECK(cuMemcpyDtoH(page, word, 4));
    CHECK(cuMemHostUnregister(page));
    for (int i = 0; i < 5; i++)
        CHECK(cuMemcpyDtoH(page, word, 4));
}

void trial_end_during_hung_query(void)
{
    CUmodule module;
    CHECK(cuInit(0));
    CUcontext context = new_context(0);
    CUfunction kernel = load_kernel(&module, "first");
    for (int i = 0; i < 9; i++)
        CHECK(launch(kernel, NULL, i ? 0 : 20 * MS));
    sleep_ns(200 * MS);
    CHECK(cuCtxDestroy(context));
    sleep_ns(1000 * MS);
}

static void reset_primary(int signal)
{
    (void)signal;
    CHECK(cuDevicePrimaryCtxReset(0));
}

/* The reset comes while the thread is inside another call, so it is not recorded. */
void trial_nested_reset(void)
{
    CUmodule module;
    CUcontext primary = open_stage()->context;
    CHECK(launch(kernel_named("first"), NULL, 200 * MS));
    new_context(0);
    CHECK(launch(load_kernel(&module, "long"), NULL, 600 * MS));
    signal(SIGALRM, reset_primary);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100000}, NULL);
    CHECK(cuCtxSynchronize());

    CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
    CHECK(cuCtxSetCurrent(primary));
    CHECK(launch(load_kernel(&module, "reborn"), NULL, 200 * MS));
    CHECK(cuCtxSynchronize());
}

/* Does as a profiler inside the program would, after a child has come and gone. */
void trial_rival_profiler(void)
{
    trial_one_stall();
    fflush(stdout);
    int status = 0;
    if (fork() == 0)
        exit(0);
    require(wait(&status) > 0 && status == 0, "a child exits");
    int (*subscribe)(void **, void *, void *) = dlsym(RTLD_DEFAULT, "cuptiSubscribe");
    void *subscriber = NULL;
    require(subscribe && subscribe(&subscriber, NULL, NULL) == 0, "the program gets CUPTI");
    CHECK(launch(kernel_named("third"), NULL, 200 * MS));
    CHECK(cuCtxSynchronize());
}

/* A kernel is loaded once in each context. */
void trial_second_device(void)
{
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuLibraryLoadData(&library, "any image", NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "lazy"));
    for (CUdevice device = 0; device < trial_size; device++) {
        CHECK(cuDevicePrimaryCtxRetain(&context, device));
        CHECK(cuCtxSetCurrent(context));
        for (int i = 0; i < 10; i++)
            CHECK(cuKernelGetFunction(&function, kernel));
    }
}

void trial_quota(void)
{
    CUresult (*allocate)(CUdeviceptr *, size_t) = NULL;
    CUdeviceptr memory;
    open_stage();
    CHECK(cuGetProcAddress("cuMemAlloc", (void **)&allocate, 12000, 0, NULL));
    CHECK(allocate(&memory, 4));
    require(allocate(&memory, MIB) == CUDA_ERROR_OUT_OF_MEMORY, "the other preload has its say");
}
