/* Launches from a thread that looks like PyTorch's backward thread, inside the main
 * thread's range. */
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdint.h>

static CUcontext context;
static CUmodule module;

static void launch(const char *name)
{
    CUfunction kernel = NULL;
    uint64_t ns = 30000000;
    cuCtxSetCurrent(context);
    cuModuleGetFunction(&kernel, module, name);
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&ns, NULL}, NULL);
}

void *backward_thread(void *unused) __asm__("_ZN5torch8autograd6Engine11thread_mainEv");

void *backward_thread(void *unused)
{
    launch("gradient");
    return unused;
}

static void *other_thread(void *unused)
{
    launch("unrelated");
    return unused;
}

static void run_in_thread(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_join(thread, NULL);
}

int main(void)
{
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuModuleLoadData(&module, "any image");
    nvtxRangePushA("step");
    launch("forward");
    run_in_thread(backward_thread);
    run_in_thread(other_thread);
    return (int)cuCtxSynchronize();
}
