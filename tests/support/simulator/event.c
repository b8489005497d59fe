/* Events, within a process and between processes. */
#include "event.h"

#include "capture.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECORD_COST_NS SIM_US
#define TIMESTAMP_NS (2 * SIM_US)
/* Shared end times from here up stand for recordings whose end is not known yet. */
#define FIRST_PLACEHOLDER (1ULL << 63)

struct CUevent_st {
    struct sim_object object;
    CUcontext context;
    uint64_t context_id;
    unsigned flags;
    bool recorded;
    struct sim_moment end;
    /* For queries without the lock, which would make a polling thread hold up the others. */
    _Atomic uint64_t known_end_ns;
    _Atomic uint64_t capture_id;
    struct sim_node_set frontier;
    /* Processes share a clock, so an end time in shared memory is all that they need. */
    _Atomic uint64_t *shared_end_ns;
    int shared_file;
};

static CUresult check(CUevent event)
{
    if (!sim_is(event, SIM_EVENT))
        return CUDA_ERROR_INVALID_HANDLE;
    sim_context_require(event->context, event->context_id, "an event");
    return CUDA_SUCCESS;
}

static CUresult new_event(CUevent *out, unsigned flags, int shared_file)
{
    CUcontext context;
    CUresult result = out ? sim_context_use(&context) : CUDA_ERROR_INVALID_VALUE;
    void *shared = NULL;
    if (!result && flags & CU_EVENT_INTERPROCESS) {
        shared = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, 0);
        if (shared == MAP_FAILED || ftruncate(shared_file, sizeof(uint64_t)))
            result = CUDA_ERROR_OPERATING_SYSTEM;
    }
    if (result) {
        if (shared_file >= 0)
            close(shared_file);
        return result;
    }
    CUevent event = *out = sim_object_new(SIM_EVENT, sizeof *event);
    event->context = context;
    event->context_id = context->id;
    event->flags = flags;
    event->shared_end_ns = shared;
    event->shared_file = shared_file;
    return CUDA_SUCCESS;
}

static CUresult create(CUevent *out, unsigned flags)
{
    if (!(flags & CU_EVENT_INTERPROCESS))
        return new_event(out, flags, -1);
    if (!(flags & CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_VALUE;
    return new_event(out, flags, memfd_create("simcuda-event", MFD_CLOEXEC));
}

static CUresult export_handle(CUipcEventHandle *out, CUevent event)
{
    SIM_TRY(check(event));
    if (!out || !event->shared_end_ns)
        return CUDA_ERROR_INVALID_VALUE;
    *out = (CUipcEventHandle){0};
    snprintf(out->reserved, sizeof out->reserved, "%d %d", getpid(), event->shared_file);
    return CUDA_SUCCESS;
}

static CUresult open_handle(CUevent *out, CUipcEventHandle handle)
{
    int pid, file;
    handle.reserved[sizeof handle.reserved - 1] = '\0';
    if (sscanf(handle.reserved, "%d %d", &pid, &file) != 2)
        return CUDA_ERROR_INVALID_VALUE;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, file);
    return new_event(out, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING,
                     open(path, O_RDWR | O_CLOEXEC));
}

static CUresult destroy(CUevent event)
{
    SIM_TRY(check(event));
    /* The mapping stays, since pending operations may point into it. */
    if (event->shared_end_ns)
        close(event->shared_file);
    sim_moment_clear(&event->end);
    sim_node_set_clear(&event->frontier);
    sim_object_free(event);
    return CUDA_SUCCESS;
}

static void fill_placeholder(const struct sim_work *work, uint64_t start_ns)
{
    uint64_t placeholder = work->value.operand;
    atomic_compare_exchange_strong((_Atomic uint64_t *)work->value.address, &placeholder, start_ns);
}

static bool shared_end_is_past(const struct sim_work *work)
{
    return *(_Atomic uint64_t *)work->value.address <= sim_now_ns();
}

void sim_event_set_end(CUevent event, struct sim_moment *end)
{
    event->recorded = true;
    event->capture_id = 0;
    sim_moment_set(&event->end, end);
    event->known_end_ns = sim_moment_ns(&event->end);
    if (!event->shared_end_ns)
        return;
    if (event->known_end_ns != SIM_UNKNOWN_NS) {
        *event->shared_end_ns = event->known_end_ns;
        return;
    }
    struct sim_work publish = {
        .lane = SIM_LANE_POLL,
        .effect = fill_placeholder,
        .value = {(void *)event->shared_end_ns, FIRST_PLACEHOLDER + sim_now_ns()},
    };
    *event->shared_end_ns = publish.value.operand;
    sim_moment_extend(&event->end, &publish);
}

struct sim_moment *sim_event_end(CUevent event)
{
    if (!event->shared_end_ns)
        return &event->end;
    uint64_t end_ns = *event->shared_end_ns;
    if (end_ns < FIRST_PLACEHOLDER) {
        sim_moment_set(&event->end, &(struct sim_moment){.ns = end_ns});
    } else if (sim_moment_ns(&event->end) != SIM_UNKNOWN_NS) {
        struct sim_work wait = {.lane = SIM_LANE_POLL,
                                .is_released = shared_end_is_past,
                                .value.address = (void *)event->shared_end_ns};
        sim_moment_extend(&event->end, &wait);
    }
    return &event->end;
}

CUresult sim_event_record(CUevent event, CUstream stream)
{
    SIM_TRY(check(event));
    SIM_TRY(sim_stream_use(stream, &stream));
    if (event->context != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture) {
        event->capture_id = stream->capture->id;
        sim_node_set_clear(&event->frontier);
        sim_node_set_merge(&event->frontier, &stream->frontier);
        return CUDA_SUCCESS;
    }
    if (event->flags & CU_EVENT_DISABLE_TIMING) {
        sim_charge(RECORD_COST_NS);
        sim_stream_order(stream);
    } else {
        struct sim_work timestamp = {.duration_ns = sim_settings.costs ? TIMESTAMP_NS : 0};
        SIM_TRY(sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, &timestamp));
    }
    sim_event_set_end(event, &stream->tail);
    return CUDA_SUCCESS;
}

static CUresult record_with_flags(CUevent event, CUstream stream, unsigned flags)
{
    if (!(flags & CU_EVENT_RECORD_EXTERNAL))
        return sim_event_record(event, stream);
    SIM_TRY(check(event));
    SIM_TRY(sim_stream_use(stream, &stream));
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    sim_capture_add(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD)->event = event;
    return CUDA_SUCCESS;
}

static CUresult wait_in_stream(CUstream stream, CUevent event, unsigned flags)
{
    SIM_TRY(check(event));
    SIM_TRY(sim_stream_use(stream, &stream));
    if (stream->capture && flags & CU_EVENT_WAIT_EXTERNAL) {
        sim_capture_add(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT)->event = event;
        return CUDA_SUCCESS;
    }
    if (event->capture_id)
        return sim_capture_join(stream, event->capture_id, &event->frontier);
    if (stream->capture) {
        if (!event->recorded)
            return CUDA_SUCCESS;
        return sim_capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
    sim_charge(RECORD_COST_NS);
    sim_stream_order(stream);
    sim_moment_join(&stream->tail, sim_event_end(event));
    return CUDA_SUCCESS;
}

static CUresult check_for_host(CUevent event)
{
    SIM_TRY(check(event));
    if (event->capture_id)
        return sim_capture_fail(sim_capture_find(event->capture_id), CUDA_ERROR_CAPTURED_EVENT);
    SIM_TRY(sim_capture_check_unsafe_call());
    return event->context->fault;
}

static CUresult query_locked(CUevent event)
{
    SIM_TRY(check_for_host(event));
    bool done = sim_moment_is_past(sim_event_end(event));
    event->known_end_ns = sim_moment_ns(&event->end);
    SIM_TRY(event->context->fault);
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult query(CUevent event)
{
    if (!sim_is_initialized())
        return CUDA_ERROR_NOT_INITIALIZED;
    SIM_TRY(check(event));
    uint64_t end_ns = event->known_end_ns;
    uint64_t now_ns = sim_now_ns();
    if (end_ns != SIM_UNKNOWN_NS && !event->capture_id && !event->shared_end_ns &&
        !sim_capture_any() && !sim_effects_are_due(now_ns)) {
        SIM_TRY(event->context->fault);
        return end_ns <= now_ns ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
    }
    pthread_mutex_lock(&sim_lock);
    CUresult result = query_locked(event);
    pthread_mutex_unlock(&sim_lock);
    return result;
}

static CUresult query_or_hang(CUevent event)
{
    static atomic_bool has_hung;
    CUresult result = query(event);
    if (sim_settings.hung_query_ns && result == CUDA_SUCCESS && !atomic_exchange(&has_hung, true))
        sim_sleep_until(sim_now_ns() + sim_settings.hung_query_ns);
    return result;
}

static CUresult synchronize(CUevent event)
{
    SIM_TRY(check_for_host(event));
    return sim_moment_await(sim_event_end(event), &event->context->fault);
}

static CUresult get_elapsed_ms(float *out, CUevent first, CUevent second)
{
    SIM_TRY(query_locked(first));
    SIM_TRY(query_locked(second));
    if (!first->recorded || !second->recorded ||
        (first->flags | second->flags) & CU_EVENT_DISABLE_TIMING)
        return CUDA_ERROR_INVALID_HANDLE;
    return SIM_PUT(out, (float)(int64_t)(second->end.ns - first->end.ns) / SIM_MS);
}

static CUresult record_in_context(CUcontext context, CUgreenCtx green, CUevent event)
{
    SIM_TRY(check(event));
    SIM_TRY(sim_context_find(context, &context));
    SIM_TRY(sim_capture_forbid_in(context));
    if (event->context != context)
        return CUDA_ERROR_INVALID_HANDLE;
    struct sim_moment all = {.ns = sim_now_ns()};
    sim_context_join(context, green, &all);
    sim_event_set_end(event, &all);
    sim_moment_clear(&all);
    return CUDA_SUCCESS;
}

static CUresult wait_in_context(CUcontext context, CUgreenCtx green, CUevent event)
{
    SIM_TRY(check(event));
    SIM_TRY(sim_context_find(context, &context));
    SIM_TRY(sim_capture_forbid_in(context));
    sim_moment_join(green ? &green->barrier : &context->barrier, sim_event_end(event));
    return CUDA_SUCCESS;
}

SIM_CALL(cuEventCreate, , 2000, (CUevent * out, unsigned flags), create(out, flags));
SIM_CALL(cuEventDestroy, , 2000, (CUevent event), destroy(event));
SIM_CALL(cuEventDestroy, _v2, 4000, (CUevent event), destroy(event));
SIM_UNLOCKED_CALL(cuEventQuery, , 2000, (CUevent event), query_or_hang(event));
SIM_CALL(cuEventSynchronize, , 2000, (CUevent event), synchronize(event));
SIM_CALL(cuEventElapsedTime, , 2000, (float *out, CUevent first, CUevent second),
         get_elapsed_ms(out, first, second));
SIM_CALL(cuEventElapsedTime, _v2, 12080, (float *out, CUevent first, CUevent second),
         get_elapsed_ms(out, first, second));
SIM_STREAM_CALL(cuEventRecord, , 2000, (CUevent event, CUstream stream),
                sim_event_record(event, stream));
SIM_STREAM_CALL(cuEventRecordWithFlags, , 11010, (CUevent event, CUstream stream, unsigned flags),
                record_with_flags(event, stream, flags));
SIM_STREAM_CALL(cuStreamWaitEvent, , 3020, (CUstream stream, CUevent event, unsigned flags),
                wait_in_stream(stream, event, flags));
SIM_CALL(cuCtxRecordEvent, , 12050, (CUcontext context, CUevent event),
         record_in_context(context, NULL, event));
SIM_CALL(cuCtxWaitEvent, , 12050, (CUcontext context, CUevent event),
         wait_in_context(context, NULL, event));
SIM_CALL(cuGreenCtxRecordEvent, , 12040, (CUgreenCtx green, CUevent event),
         sim_is(green, SIM_GREEN_CONTEXT) ? record_in_context(green->primary, green, event)
                                          : CUDA_ERROR_INVALID_CONTEXT);
SIM_CALL(cuGreenCtxWaitEvent, , 12040, (CUgreenCtx green, CUevent event),
         sim_is(green, SIM_GREEN_CONTEXT) ? wait_in_context(green->primary, green, event)
                                          : CUDA_ERROR_INVALID_CONTEXT);
SIM_CALL(cuIpcGetEventHandle, , 4010, (CUipcEventHandle * out, CUevent event),
         export_handle(out, event));
SIM_CALL(cuIpcOpenEventHandle, , 4010, (CUevent * out, CUipcEventHandle handle),
         open_handle(out, handle));
