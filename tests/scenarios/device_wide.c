/* Calls that wait for a whole context. There, the innocent kernel is a shorter one beside the one
 * that ends last. */
#include "kernels.h"
#include "scenarios.h"
#include "truth.h"

#include <stdlib.h>
#include <string.h>

void scenario_frees(void)
{
    struct stage *stage = open_stage();
    CUdeviceptr on_device;
    void *pinned, *registered = aligned_alloc(2 * MIB, 2 * MIB);
    require(registered, "there is memory");
    CHECK(cuMemAlloc(&on_device, 2 * MIB));
    CHECK(cuMemAllocHost(&pinned, 2 * MIB));
    CHECK(cuMemHostRegister(registered, 2 * MIB, 0));

    struct work *running = LAUNCH("first", stage->stream, 100 * MS);
    struct work *innocent = LAUNCH("innocent", stage->aside, 30 * MS);
    struct stall *release = STALL(cuMemFree, on_device);
    blame(release, running, "cuMemFree waits for the whole device");
    spare(release, innocent);

    running = LAUNCH("second", stage->stream, 100 * MS);
    innocent = LAUNCH("innocent", stage->aside, 30 * MS);
    release = STALL(cuMemFreeHost, pinned);
    blame(release, running, "cuMemFreeHost waits for the whole device");
    spare(release, innocent);

    running = LAUNCH("third", stage->stream, 100 * MS);
    innocent = LAUNCH("innocent", stage->aside, 30 * MS);
    release = STALL(cuMemHostUnregister, registered);
    blame(release, running, "cuMemHostUnregister waits for the whole device");
    spare(release, innocent);
    free(registered);
}

void scenario_module_load(void)
{
    struct stage *stage = open_stage();
    /* Compiled beforehand, so that the load has nothing to do but wait. */
    CUlinkState link;
    void *image;
    size_t image_bytes, ptx_bytes = strlen(kernels_ptx) + 1;
    CHECK(cuLinkCreate(0, NULL, NULL, &link));
    CHECK(
        cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)kernels_ptx, ptx_bytes, "k", 0, NULL, NULL));
    CHECK(cuLinkComplete(link, &image, &image_bytes));

    CUmodule module;
    struct work *running = LAUNCH("first", NULL, 150 * MS);
    struct work *innocent = LAUNCH("innocent", stage->aside, 50 * MS);
    struct stall *load = STALL(cuModuleLoadData, &module, image);
    load->wait_is_optional = true;
    blame(load, running, "cuModuleLoadData waits for the whole device");
    spare(load, innocent);
    CHECK(cuLinkDestroy(link));
}

/* The driver has to enlarge every thread's local memory first, which it cannot do under
 * a kernel. */
void scenario_first_launch(void)
{
    struct stage *stage = open_stage();
    struct work *cold = new_kernel("large_frame", 0);
    CUfunction f = cold->function;
    void **arguments = cold->parameters;

    struct work *running = LAUNCH("first", NULL, 150 * MS);
    struct work *innocent = LAUNCH("innocent", stage->aside, 50 * MS);
    struct stall *launch = STALL(cuLaunchKernel, f, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    launch->wait_is_optional = true;
    blame(launch, running, NULL);
    spare(launch, innocent);
}

void scenario_device_reset(void)
{
    struct stage *stage = open_stage();
    struct work *running = LAUNCH("first", stage->stream, 150 * MS);
    struct work *innocent = LAUNCH("innocent", stage->aside, 50 * MS);
    struct stall *reset = STALL(cuDevicePrimaryCtxReset, 0);
    stage->context = NULL;
    if (!running->stamps.host[1])
        skip("the reset ended the kernel instead of waiting for it");
    blame(reset, running, "cuDevicePrimaryCtxReset waits for the whole device");
    spare(reset, innocent);

    /* The context comes back under its old handle, and nothing of its past may be used. */
    CUcontext context;
    CUmodule module;
    CUfunction f;
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, kernels_ptx));
    CHECK(cuModuleGetFunction(&f, module, "second"));
    uint64_t ns = 0, no_stamps = 0;
    void *args[] = {&ns, &no_stamps};
    CHECK(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, NULL, args, NULL));
    CHECK(cuCtxSynchronize());
    ns = 100 * MS;
    struct work *again = new_work("kernel", "second");
    again->site = CALLED_AT(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, NULL, args, NULL));
    blame(STALL(cuStreamSynchronize, NULL), again, NULL);
}

void scenario_two_contexts(void)
{
    struct stage *ours = open_stage();
    struct stage *other = open_second_stage(0);
    struct work *innocent = LAUNCH("innocent", other->stream, 280 * MS);
    enter_stage(ours);
    /* Contexts take turns on a GPU, so times are only as exact as a turn is short. */
    struct work *running = LAUNCH("first", ours->stream, 240 * MS);
    struct stall *wait = STALL(cuCtxSynchronize, );
    blame(wait, running, NULL);
    spare(wait, innocent);
}

/* The green context is made current, and is used before it has any stream. */
void scenario_green_context(void)
{
#if CUDA_VERSION < 12050
    skip("these headers have no green contexts");
#else
    struct stage *stage = open_stage();
    CUdevResource all = {0}, some = {0};
    unsigned groups = 1;
    CUdevResourceDesc resources;
    CUgreenCtx green;
    CUcontext as_context;
    CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevSmResourceSplitByCount(&some, &groups, &all, NULL, 0, 16));
    CHECK(cuDevResourceGenerateDesc(&resources, &some, 1));
    CHECK(cuGreenCtxCreate(&green, resources, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuCtxFromGreenCtx(&as_context, green));
    CHECK(cuCtxSetCurrent(as_context));
    CHECK(cuCtxSynchronize());
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    LAUNCH("first", stream, 0);
    LAUNCH("second", NULL, 0);
    CHECK(cuCtxSynchronize());

    struct work *running = LAUNCH("first", stream, 100 * MS);
    enter_stage(stage);
    struct work *innocent = LAUNCH("innocent", stage->aside, 30 * MS);
    struct stall *wait = STALL(cuCtxSynchronize, );
    blame(wait, running, NULL);
    spare(wait, innocent);

    CHECK(cuCtxSetCurrent(as_context));
    running = LAUNCH("second", NULL, 100 * MS);
    enter_stage(stage);
    blame(STALL(cuCtxSynchronize, ), running, NULL);
#endif
}

void scenario_two_devices(void)
{
    struct stage *ours = open_stage();
    struct stage *other = open_second_stage(1);
    CUevent produced = new_event();
    struct work *producer = LAUNCH("first", other->stream, 120 * MS);
    const char *link = RECORD(produced, other->stream);
    struct work *innocent = LAUNCH("innocent", other->stream, 120 * MS);

    enter_stage(ours);
    CHECK(cuStreamWaitEvent(ours->stream, produced, 0));
    struct work *consumer = LAUNCH("second", ours->stream, 80 * MS);
    struct stall *wait = STALL(cuCtxSynchronize, );
    blame(wait, producer, link);
    blame(wait, consumer, NULL);
    spare(wait, innocent);
}
