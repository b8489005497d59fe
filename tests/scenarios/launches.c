/* Launches that block, and the less usual things that can be launched. */
#include "scenarios.h"
#include "truth.h"

#include <nvtx3/nvToolsExt.h>

#define MAX_QUEUED_LAUNCHES 100000

void scenario_full_queue(void)
{
    struct stage *stage = open_stage();
    CUfunction f = kernel_named("second");
    uint64_t ns = 0, no_stamps = 0;
    void *args[] = {&ns, &no_stamps};
    struct work *innocent = LAUNCH("innocent", stage->aside, 220 * MS);
    struct work *oldest = LAUNCH("first", stage->stream, 200 * MS);

    struct stall *longest = begin_stall("cuLaunchKernel", HERE);
    longest->end_ns = longest->begin_ns;
    for (int i = 0; i < MAX_QUEUED_LAUNCHES && !oldest->stamps.host[1]; i++) {
        uint64_t begin_ns = now_ns();
        longest->site =
            CALLED_AT(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, stage->stream, args, NULL));
        uint64_t end_ns = now_ns();
        if (end_ns - begin_ns > longest->end_ns - longest->begin_ns) {
            longest->begin_ns = begin_ns;
            longest->end_ns = end_ns;
        }
    }
    longest->among_others = true;
    blame(longest, oldest, "the launch queue was full");
    spare(longest, innocent);
}

static void launch_cooperatively(struct work *kernel, CUstream stream)
{
    CUfunction f = kernel->function;
    void **args = kernel->parameters;
    kernel->site = CALLED_AT(cuLaunchCooperativeKernel(f, 1, 1, 1, 32, 1, 1, 0, stream, args));
}

void scenario_launch_forms(void)
{
    struct stage *stage = open_stage();
    launch_cooperatively(new_kernel("first", 0), stage->stream);
    CHECK(cuCtxSynchronize());

    struct work *cooperative = new_kernel("first", 100 * MS);
    launch_cooperatively(cooperative, stage->stream);
    struct work *innocent = LAUNCH("innocent", stage->aside, 220 * MS);
    struct work *extended = new_kernel("second", 100 * MS);
    CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, stage->stream, NULL, 0};
    void **args = extended->parameters;
    extended->site = CALLED_AT(cuLaunchKernelEx(&config, extended->function, args, NULL));

    struct stall *wait = STALL(cuStreamSynchronize, stage->stream);
    blame(wait, cooperative, NULL);
    blame(wait, extended, NULL);
    spare(wait, innocent);
}

/* Needs CUDA_LAUNCH_BLOCKING=1. */
void scenario_launch_blocking(void)
{
    struct stage *stage = open_stage();
    struct work *innocent = LAUNCH("innocent", stage->aside, 30 * MS);
    struct work *kernel = new_kernel("first", 150 * MS);
    CUfunction f = kernel->function;
    void **args = kernel->parameters;
    struct stall *launch = STALL(cuLaunchKernel, f, 1, 1, 1, 1, 1, 1, 0, NULL, args, NULL);
    kernel->site = launch->site;
    blame(launch, kernel, NULL);
    spare(launch, innocent);
}

static void write_log(void *ns)
{
    sleep_ns(*(uint64_t *)ns);
}

static void send_message(CUstream stream, CUresult status, void *ns)
{
    (void)stream;
    sleep_ns(status ? 0 : *(uint64_t *)ns);
}

void scenario_host_functions(void)
{
    struct stage *stage = open_stage();
    CUstream stream = stage->stream;
    uint64_t ns = 0;
    CHECK(cuLaunchHostFunc(stream, write_log, &ns));
    CHECK(cuStreamSynchronize(stream));

    ns = 80 * MS;
    struct work *innocent = LAUNCH("innocent", stage->aside, 260 * MS);
    struct work *function = new_work("callback", "write_log");
    function->site = CALLED_AT(cuLaunchHostFunc(stream, write_log, &ns));
    struct work *between = LAUNCH("first", stream, 70 * MS);
    struct work *callback = new_work("callback", "send_message");
    callback->site = CALLED_AT(cuStreamAddCallback(stream, send_message, &ns, 0));
    struct stall *wait = STALL(cuStreamSynchronize, stream);
    blame(wait, function, NULL);
    blame(wait, between, NULL);
    blame(wait, callback, NULL);
    spare(wait, innocent);
}

/* On a GPU, the awaited kernel cannot start until another stream's kernel makes room. */
void scenario_filled_device(void)
{
    enum {
        THREADS = 256
    };
    struct stage *stage = open_stage();
    int blocks;
    CHECK(
        cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel_named("innocent"), THREADS, 0));
    blocks *= device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);

    struct work *filler = LAUNCH_GRID("innocent", blocks, THREADS, stage->aside, 120 * MS);
    sleep_ns(10 * MS);
    struct work *queued = LAUNCH_GRID("first", 1, THREADS, stage->stream, 100 * MS);
    struct stall *wait = STALL(cuStreamSynchronize, stage->stream);
    blame(wait, queued, NULL);
    spare(wait, filler);
}

void scenario_ranges_and_idle(void)
{
    struct stage *stage = open_stage();
    nvtxRangePushA("warm-up");
    struct work *early = LAUNCH("first", stage->stream, 90 * MS);
    struct stall *early_wait = STALL(cuStreamSynchronize, stage->stream);
    nvtxRangePop();
    early->range = early_wait->range = "warm-up";
    blame(early_wait, early, NULL);

    sleep_ns(60 * MS);

    nvtxRangePushA("step");
    nvtxRangePushA("forward");
    struct work *forward = LAUNCH("second", stage->stream, 120 * MS);
    nvtxRangePop();
    struct stall *wait = STALL(cuStreamSynchronize, stage->stream);
    nvtxRangePop();
    forward->range = "step/forward";
    wait->range = "step";
    blame(wait, forward, NULL);
    expect_idle(early_wait, forward);
}

void scenario_overlapping_ranges(void)
{
    struct stage *stage = open_stage();
    nvtxRangeId_t older = nvtxRangeStartA("older");
    nvtxRangeId_t newer = nvtxRangeStartA("newer");
    struct work *kernel = LAUNCH("first", stage->stream, 90 * MS);
    nvtxRangeEnd(older);
    nvtxRangePushA("wait");
    struct stall *wait = STALL(cuStreamSynchronize, stage->stream);
    nvtxRangePop();
    nvtxRangeEnd(newer);
    kernel->range = "older/newer";
    wait->range = "newer/wait";
    blame(wait, kernel, NULL);
}
