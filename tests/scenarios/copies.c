/* Copies that wait, copies that are waited for, and copies that are slow by themselves. */
#include "scenarios.h"
#include "truth.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define BUFFER_BYTES (16 * MIB)

static char pageable[BUFFER_BYTES];

static CUdeviceptr new_device_buffer(size_t bytes)
{
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, bytes));
    return buffer;
}

void scenario_pageable_copies(void)
{
    struct stage *stage = open_stage();
    CUstream stream = stage->stream;
    CUdeviceptr buffer = new_device_buffer(BUFFER_BYTES);
    memset(pageable, 1, BUFFER_BYTES);
    CHECK(cuMemcpyHtoDAsync(buffer, pageable, BUFFER_BYTES, stream));
    CHECK(cuStreamSynchronize(stream));

    struct work *innocent = LAUNCH("innocent", stage->aside, 290 * MS);
    struct work *first = LAUNCH("first", stream, 120 * MS);
    struct stall *back = STALL(cuMemcpyDtoHAsync, pageable, buffer, sizeof(int), stream);
    blame(back, first, NULL);
    spare(back, innocent);

    struct work *second = LAUNCH("second", stream, 140 * MS);
    struct stall *forth = STALL(cuMemcpyHtoDAsync, buffer, pageable, BUFFER_BYTES, stream);
    blame(forth, second, NULL);
    spare(forth, innocent);
}

void scenario_earlier_copies(void)
{
    enum {
        COPIES = 64
    };
    struct stage *stage = open_stage();
    CUstream stream = stage->stream;
    CUdeviceptr buffer = new_device_buffer(BUFFER_BYTES);
    void *pinned;
    CHECK(cuMemAllocHost(&pinned, BUFFER_BYTES));
    CHECK(cuMemcpyHtoDAsync(buffer, pinned, BUFFER_BYTES, stream));
    CHECK(cuStreamSynchronize(stream));

    struct work *innocent = LAUNCH("innocent", stage->aside, 150 * MS);
    /* Holds the copies back until all are enqueued. */
    struct work *before = LAUNCH("first", stream, 50 * MS);
    struct work *copies = new_work("copy", "cuMemcpyHtoDAsync");
    for (int i = 0; i < COPIES; i++)
        copies->site = CALLED_AT(cuMemcpyHtoDAsync(buffer, pinned, BUFFER_BYTES, stream));
    struct work *after = LAUNCH("second", stream, 40 * MS);
    struct stall *wait = STALL(cuStreamSynchronize, stream);
    blame(wait, before, NULL);
    blame(wait, copies, NULL);
    blame(wait, after, NULL);
    spare(wait, innocent);
}

static struct site prefetch(CUdeviceptr base, size_t bytes, CUstream stream)
{
#if CUDA_VERSION >= 13000
    CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0};
    return CALLED_AT(cuMemPrefetchAsync(base, bytes, device, 0, stream));
#else
    return CALLED_AT(cuMemPrefetchAsync(base, bytes, 0, stream));
#endif
}

void scenario_prefetch(void)
{
    const size_t bytes = 256 * MIB;
    struct stage *stage = open_stage();
    if (!device_attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS))
        skip("this device cannot prefetch");
    CUdeviceptr managed;
    CHECK(cuMemAllocManaged(&managed, bytes + 2 * MIB, CU_MEM_ATTACH_GLOBAL));
    memset((void *)managed, 1, bytes + 2 * MIB);
    prefetch(managed + bytes, 2 * MIB, stage->stream);
    CHECK(cuStreamSynchronize(stage->stream));

    struct work *innocent = LAUNCH("innocent", stage->aside, 150 * MS);
    /* In an idle stream, the call itself would do the work. */
    struct work *before = LAUNCH("first", stage->stream, 40 * MS);
    struct work *moved = new_work("copy", "cuMemPrefetchAsync");
    moved->site = prefetch(managed, bytes, stage->stream);
    struct stall *wait = STALL(cuStreamSynchronize, stage->stream);
    wait->wait_is_optional = true;
    blame(wait, before, NULL);
    blame(wait, moved, NULL);
    spare(wait, innocent);
}

static pthread_barrier_t about_to_copy;
static struct work *their_kernel;

static void *copy_behind_a_kernel(void *argument)
{
    struct stage *stage = argument;
    enter_stage(stage);
    int word;
    their_kernel = LAUNCH("first", stage->aside, 220 * MS);
    pthread_barrier_wait(&about_to_copy);
    struct stall *copy = STALL(cuMemcpyDtoHAsync, &word, stage->word, sizeof word, stage->aside);
    blame(copy, their_kernel, NULL);
    return copy;
}

/* Whether the driver lets the second copy pass is up to it; the report must be right either way. */
void scenario_held_up_copy(void)
{
    struct stage *stage = open_stage();
    pthread_barrier_init(&about_to_copy, NULL, 2);
    pthread_t thread = start_thread(copy_behind_a_kernel, stage);
    pthread_barrier_wait(&about_to_copy);
    sleep_ns(60 * MS);

    int word;
    struct stall *copy = STALL(cuMemcpyDtoHAsync, &word, stage->word, sizeof word, stage->stream);
    bool was_held_up = their_kernel->stamps.host[1];
    void *their_copy;
    pthread_join(thread, &their_copy);
    if (was_held_up)
        copy->suspect = their_copy;
    else
        spare(copy, their_kernel);
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

void scenario_mapped_file(void)
{
    const size_t bytes = 64 * MIB;
    struct stage *stage = open_stage();
    CUdeviceptr buffer = new_device_buffer(bytes);
    FILE *file = tmpfile();
    require(file && !ftruncate(fileno(file), (off_t)bytes), "a temporary file can be made");
    void *mapped = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fileno(file), 0);
    require(mapped != MAP_FAILED, "the file can be mapped");
    madvise(mapped, bytes, MADV_RANDOM);

    struct work *innocent = LAUNCH("innocent", stage->aside, 20 * MS);
    long faults_before = page_faults();
    struct stall *copy = STALL(cuMemcpyHtoD, buffer, mapped, bytes);
    /* Some sandboxes count none. */
    if (page_faults() - faults_before < 1000)
        skip("this system does not show the copy's page faults");
    copy->own_kind = "transfer";
    copy->own_why = "page fault";
    spare(copy, innocent);
}
