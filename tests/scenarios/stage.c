#include "stage.h"

#include "kernels.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define MAX_STAMPED_KERNELS 16384
#define STAMP_BYTES (2 * sizeof(uint64_t))
#define CLOCK_READINGS 40

static struct stage stages[2];
static _Thread_local struct stage *current;
static uint64_t *all_stamps;
static atomic_size_t stamps_used;

/* The host's clock less the GPU's, at the start and at the end, since the two drift. */
static struct clock_reading {
    uint64_t gpu_ns;
    int64_t offset_ns;
} opening, closing;

void check(CUresult result, const char *what, struct site site)
{
    if (!result)
        return;
    const char *name = NULL;
    cuGetErrorName(result, &name);
    fprintf(stderr, "%s:%d: %s gave %d, %s\n", site.file, site.line, what, result,
            name ? name : "?");
    exit(1);
}

void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "scenario: not true: %s\n", what);
    exit(1);
}

void skip(const char *reason)
{
    printf("{\"skip\": \"%s\"}\n", reason);
    exit(0);
}

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
}

void sleep_ns(uint64_t ns)
{
    struct timespec left = {(time_t)(ns / (1000 * MS)), (long)(ns % (1000 * MS))};
    while (nanosleep(&left, &left) && errno == EINTR)
        continue;
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    require(!pthread_create(&thread, NULL, function, argument), "a thread starts");
    return thread;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    CHECK(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(void)
{
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

CUfunction kernel_named(const char *name)
{
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, current->module, name));
    return function;
}

int device_attribute(CUdevice_attribute attribute)
{
    int value;
    CHECK(cuDeviceGetAttribute(&value, attribute, 0));
    return value;
}

struct stamps new_stamps(void)
{
    size_t index = stamps_used++;
    require(index < MAX_STAMPED_KERNELS, "there is room for the stamps");
    return (struct stamps){all_stamps + 2 * index, current->stamps + index * STAMP_BYTES};
}

static struct stamps run_briefly(CUfunction function, CUstream stream)
{
    uint64_t ns = 0;
    struct stamps stamps = new_stamps();
    void *parameters[] = {&ns, &stamps.device};
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
    CHECK(cuStreamSynchronize(stream));
    require(stamps.host[0] && stamps.host[1] >= stamps.host[0], "a kernel stamps its times");
    return stamps;
}

/* A kernel runs between its launch and the end of the wait for it. Each try bounds the offset from
 * both sides, and the tightest bounds are a few microseconds apart. */
static struct clock_reading read_clocks(void)
{
    CUfunction function = kernel_named("first");
    int64_t low_ns = INT64_MIN, high_ns = INT64_MAX;
    uint64_t gpu_ns = 0;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        uint64_t before_ns = now_ns();
        struct stamps stamps = run_briefly(function, current->stream);
        int64_t at_most_ns = (int64_t)(now_ns() - stamps.host[1]);
        int64_t at_least_ns = (int64_t)(before_ns - stamps.host[0]);
        low_ns = at_least_ns > low_ns ? at_least_ns : low_ns;
        high_ns = at_most_ns < high_ns ? at_most_ns : high_ns;
        gpu_ns = stamps.host[1];
    }
    return (struct clock_reading){gpu_ns, low_ns + (high_ns - low_ns) / 2};
}

uint64_t host_ns_of(uint64_t gpu_ns)
{
    int64_t offset_ns = opening.offset_ns;
    if (closing.gpu_ns > opening.gpu_ns) {
        double progress =
            (double)(int64_t)(gpu_ns - opening.gpu_ns) / (double)(closing.gpu_ns - opening.gpu_ns);
        offset_ns += (int64_t)(progress * (double)(closing.offset_ns - opening.offset_ns));
    }
    return gpu_ns + (uint64_t)offset_ns;
}

/* Does once whatever is slow, or waits for the device, the first time. */
static void warm_up(struct stage *stage)
{
    static const char *const names[] = {"first", "second", "third", "fourth", "innocent"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        run_briefly(kernel_named(names[i]), stage->stream);
    CUstream streams[] = {stage->stream, stage->aside, CU_STREAM_LEGACY};
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++) {
        int word = 0;
        CHECK(cuMemcpyHtoDAsync(stage->word, &word, sizeof word, streams[i]));
        CHECK(cuMemcpyDtoHAsync(&word, stage->word, sizeof word, streams[i]));
        run_briefly(kernel_named("first"), streams[i]);
    }
}

static struct stage *furnish(struct stage *stage)
{
    enter_stage(stage);
    if (!all_stamps) {
        size_t bytes = MAX_STAMPED_KERNELS * STAMP_BYTES;
        all_stamps = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        require(all_stamps != MAP_FAILED, "the stamps get memory");
        unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        CHECK(cuMemHostRegister(all_stamps, bytes, flags));
    }
    CHECK(cuMemHostGetDevicePointer(&stage->stamps, all_stamps, 0));
    CHECK(cuModuleLoadData(&stage->module, kernels_ptx));
    CHECK(cuMemAlloc(&stage->word, sizeof(int)));
    stage->stream = new_stream(CU_STREAM_NON_BLOCKING);
    stage->aside = new_stream(CU_STREAM_NON_BLOCKING);
    warm_up(stage);
    return stage;
}

struct stage *open_stage(void)
{
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&stages[0].context, 0));
    furnish(&stages[0]);
    opening = read_clocks();
    return &stages[0];
}

struct stage *open_second_stage(CUdevice device)
{
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&stages[1].context, NULL, 0, device));
#else
    CHECK(cuCtxCreate(&stages[1].context, 0, device));
#endif
    return furnish(&stages[1]);
}

void enter_stage(struct stage *stage)
{
    CHECK(cuCtxSetCurrent(stage->context));
    current = stage;
}

void close_stage(void)
{
    if (stages[1].context) {
        enter_stage(&stages[1]);
        CHECK(cuCtxSynchronize());
    }
    if (!stages[0].context)
        return;
    enter_stage(&stages[0]);
    CHECK(cuCtxSynchronize());
    closing = read_clocks();
}
