#include "memory.h"

#include "capture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ALIGNMENT_BYTES 512
#define SMALLEST_MAPPING_BYTES (64 << 10)
/* Up to here, pages are touched at once, so that copies do not show the simulator's page faults. */
#define LARGEST_POPULATED_BYTES (64 << 20)
#define ALLOCATE_COST_NS (10 * SIM_US)
#define PINNED_BYTES_PER_NS 8

static struct sim_allocation *allocations; /* by address */
static size_t allocation_count;
static uint64_t last_id;
static size_t used_bytes[SIM_MAX_DEVICES];

static size_t first_ending_after(const void *address)
{
    size_t low = 0, high = allocation_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)allocations[middle].base + allocations[middle].bytes <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct sim_allocation *sim_memory_find(const void *address)
{
    size_t index = first_ending_after(address);
    bool found =
        index < allocation_count && (uintptr_t)allocations[index].base <= (uintptr_t)address;
    return found ? &allocations[index] : NULL;
}

size_t sim_memory_used_bytes(CUdevice device)
{
    return used_bytes[device];
}

CUresult sim_memory_track(void *base, size_t bytes, enum sim_memory_kind kind)
{
    CUcontext context;
    SIM_TRY(sim_context_use(&context));
    if (!base || !bytes)
        return CUDA_ERROR_INVALID_VALUE;
    size_t index = first_ending_after(base);
    if (index < allocation_count && (uintptr_t)allocations[index].base < (uintptr_t)base + bytes)
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    allocations = sim_resize(allocations, (allocation_count + 1) * sizeof *allocations);
    memmove(&allocations[index + 1], &allocations[index],
            (allocation_count++ - index) * sizeof *allocations);
    allocations[index] = (struct sim_allocation){base, bytes, kind, context, ++last_id};
    if (sim_memory_is_on_device(kind))
        used_bytes[context->device] += bytes;
    return CUDA_SUCCESS;
}

void sim_memory_untrack(const struct sim_allocation *allocation)
{
    if (sim_memory_is_on_device(allocation->kind))
        used_bytes[allocation->context->device] -= allocation->bytes;
    size_t index = (size_t)(allocation - allocations);
    memmove(&allocations[index], &allocations[index + 1],
            (--allocation_count - index) * sizeof *allocations);
}

static void *obtain(size_t bytes)
{
    void *base;
    if (bytes < SMALLEST_MAPPING_BYTES)
        return posix_memalign(&base, ALIGNMENT_BYTES, bytes) ? NULL : memset(base, 0, bytes);
    int flags = bytes <= LARGEST_POPULATED_BYTES ? MAP_POPULATE : MAP_NORESERVE;
    pthread_mutex_unlock(&sim_lock);
    base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    pthread_mutex_lock(&sim_lock);
    return base == MAP_FAILED ? NULL : base;
}

static void give_back(void *base, size_t bytes)
{
    if (bytes < SMALLEST_MAPPING_BYTES)
        free(base);
    else
        munmap(base, bytes);
}

CUresult sim_memory_allocate(CUdeviceptr *out, size_t bytes, enum sim_memory_kind kind)
{
    CUcontext context;
    SIM_TRY(sim_context_use(&context));
    if (!out || !bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (kind != SIM_MEMORY_POOLED) {
        SIM_TRY(sim_capture_check_unsafe_call());
        sim_charge(ALLOCATE_COST_NS);
    }
    if (sim_memory_is_on_device(kind) && bytes > SIM_DEVICE_BYTES - used_bytes[context->device])
        return CUDA_ERROR_OUT_OF_MEMORY;
    void *base = obtain(bytes);
    if (!base)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = sim_memory_track(base, bytes, kind);
    if (result)
        give_back(base, bytes);
    else
        *out = (CUdeviceptr)base;
    return result;
}

static const struct sim_allocation *starting_at(const void *base)
{
    const struct sim_allocation *allocation = sim_memory_find(base);
    return allocation && allocation->base == base ? allocation : NULL;
}

static bool is_ours(enum sim_memory_kind kind)
{
    return kind != SIM_MEMORY_REGISTERED && kind != SIM_MEMORY_MAPPED;
}

static CUresult free_after_device(const struct sim_allocation *allocation)
{
    SIM_TRY(sim_capture_check_unsafe_call());
    struct sim_allocation freed = *allocation;
    SIM_TRY(sim_context_await(freed.context));
    if (!(allocation = starting_at(freed.base)))
        return CUDA_ERROR_INVALID_VALUE;
    sim_memory_untrack(allocation);
    pthread_mutex_unlock(&sim_lock);
    if (is_ours(freed.kind))
        give_back(freed.base, freed.bytes);
    pthread_mutex_lock(&sim_lock);
    sim_charge(ALLOCATE_COST_NS);
    return CUDA_SUCCESS;
}

static void give_back_later(const struct sim_work *work, uint64_t start_ns)
{
    give_back(work->memory.base, work->memory.bytes);
}

static struct sim_work release_work(const struct sim_allocation *allocation)
{
    struct sim_work work = {.effect = give_back_later,
                            .memory = {allocation->base, allocation->bytes}};
    sim_memory_untrack(allocation);
    return work;
}

static bool is_for_cu_mem_free(const struct sim_allocation *allocation)
{
    return allocation && allocation->kind != SIM_MEMORY_PINNED && is_ours(allocation->kind);
}

CUresult sim_memory_free(CUdeviceptr address)
{
    CUcontext context;
    SIM_TRY(sim_context_use(&context));
    if (!address)
        return CUDA_SUCCESS;
    const struct sim_allocation *allocation = starting_at((void *)address);
    if (!is_for_cu_mem_free(allocation))
        return CUDA_ERROR_INVALID_VALUE;
    if (allocation->kind != SIM_MEMORY_POOLED)
        return free_after_device(allocation);
    struct sim_moment all = {0};
    sim_context_join(allocation->context, NULL, &all);
    struct sim_work work = release_work(allocation);
    sim_moment_extend(&all, &work);
    sim_moment_clear(&all);
    return CUDA_SUCCESS;
}

void sim_memory_free_all(CUcontext context)
{
    for (size_t i = allocation_count; i--;) {
        if (allocations[i].context != context)
            continue;
        if (is_ours(allocations[i].kind))
            give_back(allocations[i].base, allocations[i].bytes);
        sim_memory_untrack(&allocations[i]);
    }
}

static CUresult allocate_in_stream(CUdeviceptr *out, size_t bytes, CUstream stream)
{
    SIM_TRY(sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_MEM_ALLOC, &(struct sim_work){0}));
    return bytes ? sim_memory_allocate(out, bytes, SIM_MEMORY_POOLED) : SIM_PUT(out, 0);
}

static CUresult free_in_stream(CUdeviceptr address, CUstream stream)
{
    SIM_TRY(sim_stream_use(stream, &stream));
    if (!address)
        return CUDA_SUCCESS;
    const struct sim_allocation *allocation = starting_at((void *)address);
    if (!is_for_cu_mem_free(allocation))
        return CUDA_ERROR_INVALID_VALUE;
    /* A graph uses the same memory in every launch. */
    struct sim_work work = stream->capture ? (struct sim_work){0} : release_work(allocation);
    return sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_MEM_FREE, &work);
}

static CUresult allocate_pitched(CUdeviceptr *out, size_t *pitch, size_t row_bytes, size_t rows)
{
    SIM_TRY(SIM_PUT(pitch, (row_bytes + ALIGNMENT_BYTES - 1) / ALIGNMENT_BYTES * ALIGNMENT_BYTES));
    return sim_memory_allocate(out, *pitch * rows, SIM_MEMORY_DEVICE);
}

static CUresult allocate_pinned(void **out, size_t bytes)
{
    CUdeviceptr address;
    SIM_TRY(sim_memory_allocate(out ? &address : NULL, bytes, SIM_MEMORY_PINNED));
    sim_charge(bytes / PINNED_BYTES_PER_NS);
    *out = (void *)address;
    return CUDA_SUCCESS;
}

static CUresult register_host(void *base, size_t bytes)
{
    SIM_TRY(sim_memory_track(base, bytes, SIM_MEMORY_REGISTERED));
    sim_charge(ALLOCATE_COST_NS + bytes / PINNED_BYTES_PER_NS);
    return CUDA_SUCCESS;
}

static CUresult release_host(void *base, enum sim_memory_kind kind, CUresult if_unknown)
{
    const struct sim_allocation *allocation = starting_at(base);
    return allocation && allocation->kind == kind ? free_after_device(allocation) : if_unknown;
}

SIM_CALL(cuMemAlloc, _v2, 3020, (CUdeviceptr * out, size_t bytes),
         sim_memory_allocate(out, bytes, SIM_MEMORY_DEVICE));
SIM_CALL(cuMemAllocPitch, _v2, 3020,
         (CUdeviceptr * out, size_t *pitch, size_t row_bytes, size_t rows, unsigned element_bytes),
         allocate_pitched(out, pitch, row_bytes, rows));
SIM_CALL(cuMemAllocManaged, , 6000, (CUdeviceptr * out, size_t bytes, unsigned flags),
         sim_memory_allocate(out, bytes, SIM_MEMORY_MANAGED));
SIM_CALL(cuMemFree, _v2, 3020, (CUdeviceptr address), sim_memory_free(address));
SIM_CALL(cuMemAllocHost, _v2, 3020, (void **out, size_t bytes), allocate_pinned(out, bytes));
SIM_CALL(cuMemHostAlloc, , 2020, (void **out, size_t bytes, unsigned flags),
         allocate_pinned(out, bytes));
SIM_CALL(cuMemFreeHost, , 2000, (void *base),
         release_host(base, SIM_MEMORY_PINNED, base ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS));
SIM_CALL(cuMemHostRegister, , 4000, (void *base, size_t bytes, unsigned flags),
         register_host(base, bytes));
SIM_CALL(cuMemHostRegister, _v2, 6050, (void *base, size_t bytes, unsigned flags),
         register_host(base, bytes));
SIM_CALL(cuMemHostUnregister, , 4000, (void *base),
         release_host(base, SIM_MEMORY_REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED));
SIM_STREAM_CALL(cuMemAllocAsync, , 11020, (CUdeviceptr * out, size_t bytes, CUstream stream),
                allocate_in_stream(out, bytes, stream));
SIM_STREAM_CALL(cuMemAllocFromPoolAsync, , 11020,
                (CUdeviceptr * out, size_t bytes, CUmemoryPool pool, CUstream stream),
                allocate_in_stream(out, bytes, stream));
SIM_STREAM_CALL(cuMemFreeAsync, , 11020, (CUdeviceptr address, CUstream stream),
                free_in_stream(address, stream));
