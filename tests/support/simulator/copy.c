#include "copy.h"

#include "capture.h"
#include "memory.h"

#include <stdlib.h>
#include <string.h>

#define PAGEABLE_BYTES_PER_NS 5
#define PINNED_BYTES_PER_NS 25
#define DEVICE_BYTES_PER_NS 1000
#define LATENCY_NS (4 * SIM_US)
/* The driver takes this much from pageable memory into a buffer of its own, and returns. */
#define LARGEST_STAGED_BYTES (128 << 10)
/* More than this would hold the lock for too long. */
#define LARGEST_LAZY_BYTES (256 << 10)

static uint64_t transfer_ns(size_t bytes, size_t bytes_per_ns)
{
    return (sim_settings.costs ? LATENCY_NS : 0) + bytes / bytes_per_ns;
}

static enum sim_memory_kind kind_at(const void *address)
{
    const struct sim_allocation *allocation = sim_memory_find(address);
    return allocation ? allocation->kind : SIM_MEMORY_PAGEABLE;
}

static char *row_of(struct sim_region region, size_t row, size_t slice)
{
    return region.base + slice * region.slice_pitch + row * region.row_pitch;
}

static size_t copied_bytes(const struct sim_work *work)
{
    return work->copy.row_bytes * work->copy.rows * work->copy.slices;
}

static void move_bytes(const struct sim_work *work, uint64_t start_ns)
{
    for (size_t slice = 0; slice < work->copy.slices; slice++)
        for (size_t row = 0; row < work->copy.rows; row++)
            memmove(row_of(work->copy.to, row, slice), row_of(work->copy.from, row, slice),
                    work->copy.row_bytes);
    if (work->copy.owns_source)
        free(work->copy.from.base);
}

/* One end of a copy, as CUDA_MEMCPY3D spells it. */
struct end {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x_bytes, y, z, pitch, height;
};

static CUresult check_bounds(struct sim_region region, size_t row_bytes, size_t rows, size_t slices,
                             bool must_be_known)
{
    const struct sim_allocation *allocation = sim_memory_find(region.base);
    if (!allocation)
        return must_be_known || !region.base ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    size_t reach = (size_t)(row_of(region, rows - 1, slices - 1) - allocation->base) + row_bytes;
    /* Mappings may lie side by side. */
    bool fits = reach <= allocation->bytes || (allocation->kind == SIM_MEMORY_MAPPED &&
                                               sim_memory_find(allocation->base + reach - 1));
    return fits ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult locate(struct end end, const CUDA_MEMCPY3D *copy, struct sim_region *out)
{
    if (end.type == CU_MEMORYTYPE_ARRAY) {
        if (!sim_is(end.array, SIM_ARRAY))
            return CUDA_ERROR_INVALID_HANDLE;
        *out = end.array->region;
    } else {
        char *base = end.type == CU_MEMORYTYPE_HOST ? (char *)end.host : (char *)end.device;
        size_t pitch = end.pitch ? end.pitch : copy->WidthInBytes;
        *out = (struct sim_region){base, pitch, pitch * (end.height ? end.height : copy->Height)};
    }
    if (!out->base)
        return CUDA_ERROR_INVALID_VALUE;
    out->base = row_of(*out, end.y, end.z) + end.x_bytes;
    bool on_device = end.type == CU_MEMORYTYPE_DEVICE || end.type == CU_MEMORYTYPE_ARRAY;
    return check_bounds(*out, copy->WidthInBytes, copy->Height, copy->Depth, on_device);
}

#define END_OF(copy, side)                                                                         \
    ((struct end){(copy)->side##MemoryType, (copy)->side##Host, (copy)->side##Device,              \
                  (copy)->side##Array, (copy)->side##XInBytes, (copy)->side##Y, (copy)->side##Z,   \
                  (copy)->side##Pitch, (copy)->side##Height})

CUresult sim_copy_work(const CUDA_MEMCPY3D *copy, struct sim_work *out)
{
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    *out = (struct sim_work){
        .copy = {.row_bytes = copy->WidthInBytes, .rows = copy->Height, .slices = copy->Depth}};
    size_t bytes = copied_bytes(out);
    if (!bytes)
        return CUDA_SUCCESS;
    SIM_TRY(locate(END_OF(copy, dst), copy, &out->copy.to));
    SIM_TRY(locate(END_OF(copy, src), copy, &out->copy.from));
    enum sim_memory_kind to = kind_at(out->copy.to.base), from = kind_at(out->copy.from.base);
    size_t bytes_per_ns = PINNED_BYTES_PER_NS;
    if (to == SIM_MEMORY_PAGEABLE || from == SIM_MEMORY_PAGEABLE)
        bytes_per_ns = PAGEABLE_BYTES_PER_NS;
    else if (sim_memory_is_on_device(to) && sim_memory_is_on_device(from))
        bytes_per_ns = DEVICE_BYTES_PER_NS;
    out->duration_ns = transfer_ns(bytes, bytes_per_ns);
    out->lane = bytes > LARGEST_LAZY_BYTES ? SIM_LANE_COPY : SIM_LANE_LAZY;
    out->effect = move_bytes;
    return CUDA_SUCCESS;
}

/* The calling thread moves the bytes, so the page faults are its own, as with the real driver. */
static CUresult run_blocking(CUstream stream, const struct sim_work *work, bool takes_staging)
{
    CUcontext context = stream->context;
    SIM_TRY(sim_stream_reserve(stream));
    if (takes_staging)
        sim_moment_join(&stream->tail, &context->staging);
    struct sim_moment start = {0}, end = {0};
    sim_moment_set(&start, &stream->tail);
    sim_moment_extend(&stream->tail, &(struct sim_work){.duration_ns = work->duration_ns});
    sim_stream_commit(stream);
    sim_moment_set(&end, &stream->tail);
    if (takes_staging)
        sim_moment_set(&context->staging, &end);

    CUresult result = sim_moment_await(&start, &context->fault);
    if (!result) {
        pthread_mutex_unlock(&sim_lock);
        work->effect(work, 0);
        pthread_mutex_lock(&sim_lock);
        result = sim_moment_await(&end, &context->fault);
    }
    sim_moment_clear(&start);
    sim_moment_clear(&end);
    return result;
}

static CUresult enqueue_staged(CUstream stream, struct sim_work work)
{
    size_t row_bytes = work.copy.row_bytes;
    struct sim_work gather = work;
    gather.copy.to = (struct sim_region){sim_resize(NULL, copied_bytes(&work)), row_bytes,
                                         row_bytes * work.copy.rows};
    move_bytes(&gather, 0);
    work.copy.from = gather.copy.to;
    work.copy.owns_source = true;
    CUresult result = sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_MEMCPY, &work);
    if (result)
        free(work.copy.from.base);
    return result;
}

CUresult sim_copy(const CUDA_MEMCPY3D *copy, CUstream stream, enum sim_wait wait)
{
    struct sim_work work;
    SIM_TRY(sim_stream_use(stream, &stream));
    SIM_TRY(sim_copy_work(copy, &work));
    if (!work.effect)
        return CUDA_SUCCESS;
    enum sim_memory_kind to = kind_at(work.copy.to.base), from = kind_at(work.copy.from.base);
    bool pageable = to == SIM_MEMORY_PAGEABLE || from == SIM_MEMORY_PAGEABLE;
    bool within_device = sim_memory_is_on_device(to) && sim_memory_is_on_device(from);
    if (stream->capture)
        return sim_node_set_copy(sim_capture_add(stream, CU_GRAPH_NODE_TYPE_MEMCPY), copy);
    if (within_device || (wait == SIM_ASYNCHRONOUS && !pageable))
        return sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_MEMCPY, &work);
    if (wait == SIM_ASYNCHRONOUS && to != SIM_MEMORY_PAGEABLE &&
        copied_bytes(&work) <= LARGEST_STAGED_BYTES)
        return enqueue_staged(stream, work);
    return run_blocking(stream, &work, pageable && sim_settings.staging_lock);
}

static void fill_bytes(const struct sim_work *work, uint64_t start_ns)
{
    size_t row_bytes = work->fill.columns * work->fill.element_bytes;
    for (size_t row = 0; row < work->fill.rows; row++) {
        char *to = row_of(work->fill.to, row, 0);
        memcpy(to, &work->fill.value, work->fill.element_bytes);
        for (size_t done = work->fill.element_bytes; done < row_bytes; done *= 2)
            memcpy(to + done, to, done < row_bytes - done ? done : row_bytes - done);
    }
}

CUresult sim_memset_work(const CUDA_MEMSET_NODE_PARAMS *fill, struct sim_work *out)
{
    if (!fill || (fill->elementSize != 1 && fill->elementSize != 2 && fill->elementSize != 4))
        return CUDA_ERROR_INVALID_VALUE;
    *out = (struct sim_work){.fill = {.to = {(char *)fill->dst, fill->pitch, 0},
                                      .columns = fill->width,
                                      .rows = fill->height,
                                      .element_bytes = fill->elementSize,
                                      .value = fill->value}};
    size_t row_bytes = fill->width * fill->elementSize, bytes = row_bytes * fill->height;
    if (!bytes)
        return CUDA_SUCCESS;
    SIM_TRY(check_bounds(out->fill.to, row_bytes, fill->height, 1, true));
    out->duration_ns = transfer_ns(bytes, DEVICE_BYTES_PER_NS);
    out->lane = bytes > LARGEST_LAZY_BYTES ? SIM_LANE_COPY : SIM_LANE_LAZY;
    out->effect = fill_bytes;
    return CUDA_SUCCESS;
}

CUresult sim_memset(const CUDA_MEMSET_NODE_PARAMS *fill, CUstream stream, enum sim_wait wait)
{
    struct sim_work work;
    SIM_TRY(sim_stream_use(stream, &stream));
    SIM_TRY(sim_memset_work(fill, &work));
    if (!work.effect)
        return CUDA_SUCCESS;
    if (stream->capture || wait == SIM_ASYNCHRONOUS ||
        sim_memory_is_on_device(kind_at(work.fill.to.base)))
        return sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_MEMSET, &work);
    return run_blocking(stream, &work, false);
}
