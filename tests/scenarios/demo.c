/* A copy that seems slow, behind a kernel with one thread in each block. */
#include "kernels.h"
#include "scenarios.h"
#include "stage.h"

#include <stdio.h>

#define STEPS 4
#define STEP_NS (150 * MS)

static float bodies[10000][7];

static void step(CUfunction move_bodies, CUdeviceptr device_bodies)
{
    uint64_t run_ns = STEP_NS, no_stamps = 0;
    void *arguments[] = {&run_ns, &no_stamps};

    uint64_t start_ns = now_ns();
    CHECK(cuMemcpyHtoD(device_bodies, bodies, sizeof bodies));
    uint64_t copied_ns = now_ns();
    CHECK(cuLaunchKernel(move_bodies, 1024, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    uint64_t launched_ns = now_ns();
    CHECK(cuMemcpyDtoH(bodies, device_bodies, sizeof bodies));
    uint64_t end_ns = now_ns();

    printf("copy in %.3f ms, kernel %.3f ms, copy out %.3f ms\n",
           (double)(copied_ns - start_ns) / MS, (double)(launched_ns - copied_ns) / MS,
           (double)(end_ns - launched_ns) / MS);
}

void scenario_demo(void)
{
    CUcontext context;
    CUmodule module;
    CUfunction move_bodies;
    CUdeviceptr device_bodies;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, kernels_ptx));
    CHECK(cuModuleGetFunction(&move_bodies, module, "move_bodies"));
    CHECK(cuMemAlloc(&device_bodies, sizeof bodies));
    for (int i = 0; i < STEPS; i++)
        step(move_bodies, device_bodies);
    CHECK(cuMemFree(device_bodies));
}
