/* Stream-ordered calls on managed memory. It has one home here, so they only take time. */
#include "../memory.h"
#include "../stream.h"

#define PREFETCH_BYTES_PER_NS 10

static CUresult prefetch(const CUdeviceptr *bases, const size_t *bytes, size_t count,
                         CUstream stream)
{
    if (!bases || !bytes)
        return CUDA_ERROR_INVALID_VALUE;
    struct sim_work work = {0};
    for (size_t i = 0; i < count; i++) {
        const struct sim_allocation *allocation = sim_memory_find((void *)bases[i]);
        if (!allocation || allocation->kind != SIM_MEMORY_MANAGED)
            return CUDA_ERROR_INVALID_VALUE;
        work.duration_ns += bytes[i] / PREFETCH_BYTES_PER_NS;
    }
    return sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_EMPTY, &work);
}

#define RANGES CUdeviceptr *bases, size_t *bytes, size_t count
#define TARGETS CUmemLocation *targets, size_t *target_starts, size_t target_count

SIM_STREAM_CALL(cuMemPrefetchAsync, , 8000,
                (CUdeviceptr base, size_t bytes, CUdevice target, CUstream stream),
                prefetch(&base, &bytes, 1, stream));
SIM_STREAM_CALL(cuMemPrefetchAsync, _v2, 12020,
                (CUdeviceptr base, size_t bytes, CUmemLocation target, unsigned flags,
                 CUstream stream),
                prefetch(&base, &bytes, 1, stream));
SIM_STREAM_CALL(cuMemPrefetchBatchAsync, , 13000,
                (RANGES, TARGETS, unsigned long long flags, CUstream stream),
                prefetch(bases, bytes, count, stream));
SIM_STREAM_CALL(cuMemDiscardAndPrefetchBatchAsync, , 13000,
                (RANGES, TARGETS, unsigned long long flags, CUstream stream),
                sim_stream_enqueue_nothing(stream));
SIM_STREAM_CALL(cuMemDiscardBatchAsync, , 13000,
                (RANGES, unsigned long long flags, CUstream stream),
                sim_stream_enqueue_nothing(stream));
SIM_STREAM_CALL(cuStreamAttachMemAsync, , 6000,
                (CUstream stream, CUdeviceptr base, size_t bytes, unsigned flags),
                sim_stream_enqueue_nothing(stream));
