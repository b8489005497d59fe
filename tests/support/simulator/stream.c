#include "stream.h"

#include "capture.h"

#include <stdlib.h>

#define QUEUE_SLOTS 1021
#define ENQUEUE_COST_NS (2 * SIM_US)
#define QUERY_COST_NS 500

static uint64_t last_id;
static _Thread_local char this_thread;
static pthread_key_t thread_exit_key;

CUstream sim_stream_new(CUcontext context, unsigned flags)
{
    CUstream stream = sim_object_new(SIM_STREAM, sizeof *stream);
    stream->context = context;
    stream->context_id = context->id;
    stream->id = ++last_id;
    stream->flags = flags;
    stream->next = context->streams;
    return context->streams = stream;
}

static bool is_blocking(CUstream stream)
{
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

static void unlink_stream(CUstream stream)
{
    sim_capture_leave(stream);
    CUstream *link = &stream->context->streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    for (size_t i = 0; stream->queue && i < QUEUE_SLOTS; i++)
        sim_moment_clear(&stream->queue[i]);
    free(stream->queue);
    stream->queue = NULL;
    sim_moment_clear(&stream->tail);
}

void sim_streams_abandon(CUcontext context)
{
    while (context->streams)
        unlink_stream(context->streams);
}

static void retire(CUstream stream)
{
    sim_moment_join(&stream->context->orphaned, &stream->tail);
    if (is_blocking(stream))
        sim_moment_join(&stream->context->orphaned_blocking, &stream->tail);
    unlink_stream(stream);
    sim_object_free(stream);
}

static CUstream own_stream(CUcontext context)
{
    CUstream stream = context->streams;
    while (stream && stream->owner != &this_thread)
        stream = stream->next;
    return stream;
}

static void retire_own_streams(void *unused)
{
    if (!sim_is_initialized())
        return;
    pthread_mutex_lock(&sim_lock);
    for (CUcontext context = sim_contexts; context; context = context->next)
        if (own_stream(context))
            retire(own_stream(context));
    pthread_mutex_unlock(&sim_lock);
}

__attribute__((constructor)) static void watch_thread_exits(void)
{
    pthread_key_create(&thread_exit_key, retire_own_streams);
}

static CUstream per_thread_stream(CUcontext context)
{
    CUstream stream = own_stream(context);
    if (!stream) {
        stream = sim_stream_new(context, CU_STREAM_DEFAULT);
        stream->owner = &this_thread;
        pthread_setspecific(thread_exit_key, &this_thread);
    }
    return stream;
}

CUresult sim_stream_find(CUstream handle, CUstream *out)
{
    if (!handle)
        handle = sim_caller.entry->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        CUcontext context;
        SIM_TRY(sim_context_find(NULL, &context));
        CUgreenCtx green = sim_green_context(NULL);
        if (green && handle == CU_STREAM_PER_THREAD)
            return CUDA_ERROR_INVALID_HANDLE;
        CUstream legacy = green ? green->default_stream : context->legacy;
        *out = handle == CU_STREAM_LEGACY ? legacy : per_thread_stream(context);
        return CUDA_SUCCESS;
    }
    if (!sim_is(handle, SIM_STREAM))
        return CUDA_ERROR_INVALID_HANDLE;
    sim_context_require(handle->context, handle->context_id, "a stream");
    *out = handle;
    return CUDA_SUCCESS;
}

CUresult sim_stream_use(CUstream handle, CUstream *out)
{
    SIM_TRY(sim_stream_find(handle, out));
    SIM_TRY((*out)->context->fault);
    return sim_capture_admit(*out);
}

static void join_blocking_streams(CUcontext context, struct sim_moment *moment)
{
    sim_moment_join(moment, &context->orphaned_blocking);
    for (CUstream stream = context->streams; stream; stream = stream->next)
        if (is_blocking(stream))
            sim_moment_join(moment, &stream->tail);
}

void sim_stream_order(CUstream stream)
{
    CUcontext context = stream->context;
    sim_moment_join(&stream->tail, &context->barrier);
    if (stream->green)
        sim_moment_join(&stream->tail, &stream->green->barrier);
    if (stream == context->legacy)
        join_blocking_streams(context, &stream->tail);
    else if (is_blocking(stream))
        sim_moment_join(&stream->tail, &context->legacy->tail);
}

CUresult sim_stream_reserve(CUstream stream)
{
    if (!stream->queue)
        stream->queue = sim_zeroed(QUEUE_SLOTS * sizeof *stream->queue);
    while (!sim_moment_is_past(&stream->queue[stream->queue_oldest]))
        SIM_TRY(sim_moment_await(&stream->queue[stream->queue_oldest], &stream->context->fault));
    sim_stream_order(stream);
    sim_charge(ENQUEUE_COST_NS);
    return CUDA_SUCCESS;
}

void sim_stream_commit(CUstream stream)
{
    sim_moment_set(&stream->queue[stream->queue_oldest], &stream->tail);
    stream->queue_oldest = (stream->queue_oldest + 1) % QUEUE_SLOTS;
}

CUresult sim_stream_enqueue(CUstream handle, CUgraphNodeType type, const struct sim_work *work)
{
    CUstream stream;
    SIM_TRY(sim_stream_use(handle, &stream));
    if (stream->capture) {
        sim_capture_add(stream, type)->work = *work;
        return CUDA_SUCCESS;
    }
    SIM_TRY(sim_stream_reserve(stream));
    sim_moment_extend(&stream->tail, work);
    sim_stream_commit(stream);
    return CUDA_SUCCESS;
}

CUresult sim_stream_enqueue_nothing(CUstream handle)
{
    return sim_stream_enqueue(handle, CU_GRAPH_NODE_TYPE_EMPTY, &(struct sim_work){0});
}

CUresult sim_stream_await(CUstream stream)
{
    return sim_moment_await(&stream->tail, &stream->context->fault);
}

static CUresult check_progress(CUstream handle, bool wait)
{
    CUstream stream;
    SIM_TRY(sim_stream_use(handle, &stream));
    SIM_TRY(sim_capture_forbid_on(stream));
    SIM_TRY(sim_capture_check_unsafe_call());
    sim_charge(QUERY_COST_NS);
    CUcontext context = stream->context;
    struct sim_moment end = {0};
    sim_moment_set(&end, &stream->tail);
    if (stream == context->legacy)
        join_blocking_streams(context, &end);
    if (wait)
        sim_moment_await(&end, &context->fault);
    bool done = sim_moment_is_past(&end);
    sim_moment_clear(&end);
    SIM_TRY(context->fault);
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult create(CUstream *out, CUgreenCtx green, unsigned flags, int priority)
{
    CUcontext context;
    SIM_TRY(sim_context_find(green ? green->primary : NULL, &context));
    SIM_TRY(context->fault);
    if (flags > CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    SIM_TRY(SIM_PUT(out, sim_stream_new(context, flags)));
    (*out)->green = green ? green : sim_green_context(NULL);
    (*out)->priority = priority;
    return CUDA_SUCCESS;
}

static CUresult destroy(CUstream handle)
{
    CUstream stream;
    SIM_TRY(sim_stream_find(handle, &stream));
    if (stream != handle)
        return CUDA_ERROR_INVALID_HANDLE;
    retire(stream);
    return CUDA_SUCCESS;
}

static CUresult get_id(CUstream stream, unsigned long long *out)
{
    SIM_TRY(sim_stream_find(stream, &stream));
    SIM_TRY(sim_capture_forbid_on(stream));
    return SIM_PUT(out, stream->id);
}

static CUresult get_device(CUstream stream, CUdevice *out)
{
    SIM_TRY(sim_stream_find(stream, &stream));
    SIM_TRY(sim_capture_forbid_on(stream));
    return SIM_PUT(out, stream->context->device);
}

static CUresult get_flags(CUstream stream, unsigned *out)
{
    SIM_TRY(sim_stream_find(stream, &stream));
    return SIM_PUT(out, stream->flags);
}

static CUresult get_priority(CUstream stream, int *out)
{
    SIM_TRY(sim_stream_find(stream, &stream));
    return SIM_PUT(out, stream->priority);
}

static CUresult get_context(CUstream stream, CUcontext *out, CUgreenCtx *green)
{
    SIM_TRY(sim_stream_find(stream, &stream));
    if (green)
        *green = stream->green;
    return SIM_PUT(out, stream->context);
}

SIM_CALL(cuStreamCreate, , 2000, (CUstream * out, unsigned flags), create(out, NULL, flags, 0));
SIM_CALL(cuStreamCreateWithPriority, , 5050, (CUstream * out, unsigned flags, int priority),
         create(out, NULL, flags, priority));
SIM_CALL(cuStreamDestroy, , 2000, (CUstream stream), destroy(stream));
SIM_CALL(cuStreamDestroy, _v2, 4000, (CUstream stream), destroy(stream));
SIM_STREAM_CALL(cuStreamSynchronize, , 2000, (CUstream stream), check_progress(stream, true));
SIM_STREAM_CALL(cuStreamQuery, , 2000, (CUstream stream), check_progress(stream, false));
SIM_STREAM_CALL(cuStreamGetId, , 12000, (CUstream stream, unsigned long long *out),
                get_id(stream, out));
SIM_STREAM_CALL(cuStreamGetDevice, , 12080, (CUstream stream, CUdevice *out),
                get_device(stream, out));
SIM_STREAM_CALL(cuStreamGetFlags, , 5050, (CUstream stream, unsigned *out), get_flags(stream, out));
SIM_STREAM_CALL(cuStreamGetPriority, , 5050, (CUstream stream, int *out),
                get_priority(stream, out));
SIM_STREAM_CALL(cuStreamGetCtx, , 9020, (CUstream stream, CUcontext *out),
                get_context(stream, out, NULL));
SIM_STREAM_CALL(cuStreamGetCtx, _v2, 12050, (CUstream stream, CUcontext *out, CUgreenCtx *green),
                get_context(stream, out, green));
SIM_CALL(cuGreenCtxStreamCreate, , 12050,
         (CUstream * out, CUgreenCtx green, unsigned flags, int priority),
         sim_is(green, SIM_GREEN_CONTEXT) ? create(out, green, flags, priority)
                                          : CUDA_ERROR_INVALID_CONTEXT);
