/* Streams that wait for a value in memory or write one. A semaphore is such a value. */
#include "../stream.h"

#define COMPARISON_MASK 3U

struct CUextSemaphore_st {
    struct sim_object object;
    uint64_t value;
};

static bool value_matches(const struct sim_work *work)
{
    bool wide = work->value.bits == 64;
    uint64_t mask = wide ? UINT64_MAX : UINT32_MAX;
    uint64_t found =
        wide ? *(_Atomic uint64_t *)work->value.address : *(_Atomic uint32_t *)work->value.address;
    uint64_t operand = work->value.operand;
    switch (work->value.comparison) {
    case CU_STREAM_WAIT_VALUE_EQ:
        return found == operand;
    case CU_STREAM_WAIT_VALUE_AND:
        return found & operand;
    case CU_STREAM_WAIT_VALUE_NOR:
        return ~(found | operand) & mask;
    default:
        /* The comparison is cyclic. */
        return ((found - operand) & mask) <= mask / 2;
    }
}

static void store_value(const struct sim_work *work, uint64_t start_ns)
{
    if (work->value.bits == 64)
        *(_Atomic uint64_t *)work->value.address = work->value.operand;
    else
        *(_Atomic uint32_t *)work->value.address = (uint32_t)work->value.operand;
}

static CUresult enqueue(CUstream stream, struct sim_work work)
{
    if (!work.value.address || (uintptr_t)work.value.address % (work.value.bits / 8))
        return CUDA_ERROR_INVALID_VALUE;
    work.lane = SIM_LANE_POLL;
    return sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, &work);
}

static CUresult wait_for(CUstream stream, CUdeviceptr address, uint64_t value, unsigned bits,
                         unsigned flags)
{
    struct sim_work work = {.is_released = value_matches,
                            .value = {(void *)address, value, bits, flags & COMPARISON_MASK}};
    return enqueue(stream, work);
}

static CUresult write_to(CUstream stream, CUdeviceptr address, uint64_t value, unsigned bits)
{
    struct sim_work work = {.effect = store_value, .value = {(void *)address, value, bits}};
    return enqueue(stream, work);
}

static CUresult enqueue_one(CUstream stream, const CUstreamBatchMemOpParams *one)
{
    switch (one->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
        return wait_for(stream, one->waitValue.address, one->waitValue.value, 32,
                        one->waitValue.flags);
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        return wait_for(stream, one->waitValue.address, one->waitValue.value64, 64,
                        one->waitValue.flags);
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        return write_to(stream, one->writeValue.address, one->writeValue.value, 32);
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        return write_to(stream, one->writeValue.address, one->writeValue.value64, 64);
    default:
        return sim_stream_enqueue_nothing(stream);
    }
}

static CUresult enqueue_batch(CUstream stream, const CUstreamBatchMemOpParams *each, unsigned count)
{
    if (!each)
        return CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count; i++)
        SIM_TRY(enqueue_one(stream, &each[i]));
    return CUDA_SUCCESS;
}

static CUresult signal_semaphores(const CUexternalSemaphore *each,
                                  const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *values,
                                  unsigned count, CUstream stream)
{
    for (unsigned i = 0; i < count; i++) {
        if (!sim_is(each[i], SIM_SEMAPHORE))
            return CUDA_ERROR_INVALID_HANDLE;
        SIM_TRY(write_to(stream, (CUdeviceptr)&each[i]->value, values[i].params.fence.value, 64));
    }
    return CUDA_SUCCESS;
}

static CUresult wait_for_semaphores(const CUexternalSemaphore *each,
                                    const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *values,
                                    unsigned count, CUstream stream)
{
    for (unsigned i = 0; i < count; i++) {
        if (!sim_is(each[i], SIM_SEMAPHORE))
            return CUDA_ERROR_INVALID_HANDLE;
        SIM_TRY(wait_for(stream, (CUdeviceptr)&each[i]->value, values[i].params.fence.value, 64,
                         CU_STREAM_WAIT_VALUE_GEQ));
    }
    return CUDA_SUCCESS;
}

static CUresult destroy_semaphore(CUexternalSemaphore semaphore)
{
    if (!sim_is(semaphore, SIM_SEMAPHORE))
        return CUDA_ERROR_INVALID_HANDLE;
    sim_object_free(semaphore);
    return CUDA_SUCCESS;
}

#define VALUE_CALLS(bits, abi, since)                                                              \
    SIM_STREAM_CALL(                                                                               \
        cuStreamWaitValue##bits, abi, since,                                                       \
        (CUstream stream, CUdeviceptr address, cuuint##bits##_t value, unsigned flags),            \
        wait_for(stream, address, value, bits, flags));                                            \
    SIM_STREAM_CALL(                                                                               \
        cuStreamWriteValue##bits, abi, since,                                                      \
        (CUstream stream, CUdeviceptr address, cuuint##bits##_t value, unsigned flags),            \
        write_to(stream, address, value, bits))
VALUE_CALLS(32, , 8000);
VALUE_CALLS(64, , 9000);
VALUE_CALLS(32, _v2, 11070);
VALUE_CALLS(64, _v2, 11070);
SIM_STREAM_CALL(cuStreamBatchMemOp, , 8000,
                (CUstream stream, unsigned count, CUstreamBatchMemOpParams *each, unsigned flags),
                enqueue_batch(stream, each, count));
SIM_STREAM_CALL(cuStreamBatchMemOp, _v2, 11070,
                (CUstream stream, unsigned count, CUstreamBatchMemOpParams *each, unsigned flags),
                enqueue_batch(stream, each, count));
SIM_CALL(cuImportExternalSemaphore, , 10000,
         (CUexternalSemaphore * out, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *source),
         SIM_PUT(out, sim_object_new(SIM_SEMAPHORE, sizeof **out)));
SIM_CALL(cuDestroyExternalSemaphore, , 10000, (CUexternalSemaphore semaphore),
         destroy_semaphore(semaphore));
SIM_STREAM_CALL(cuSignalExternalSemaphoresAsync, , 10000,
                (const CUexternalSemaphore *each,
                 const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *values, unsigned count,
                 CUstream stream),
                signal_semaphores(each, values, count, stream));
SIM_STREAM_CALL(cuWaitExternalSemaphoresAsync, , 10000,
                (const CUexternalSemaphore *each, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *values,
                 unsigned count, CUstream stream),
                wait_for_semaphores(each, values, count, stream));
