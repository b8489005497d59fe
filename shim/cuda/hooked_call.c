#include "cuda/hooked_call.h"

#include "driver/driver.h"
#include "watcher/unmarked.h"
#include "watcher/watcher.h"

/* The per-thread default stream that this thread used last, if any. It ends with the thread. */
static _Thread_local struct sb_stream_key own_stream;

/* The first call in a blocking stream waits until no late mark can follow. */
static void before_blocking_stream(struct sb_context *context)
{
    enum sb_blocking_streams none = SB_NO_BLOCKING_STREAMS;
    if (SB_LIKELY(context->blocking_streams == SB_HAS_BLOCKING_STREAMS))
        return;
    atomic_compare_exchange_strong(&context->blocking_streams, &none, SB_FIRST_BLOCKING_STREAM);
    if (sb_has_left_unmarked())
        sb_watcher_await_pass();
    context->blocking_streams = SB_HAS_BLOCKING_STREAMS;
    sb_await_late_marks(SB_SECOND);
}

/* A mark would join the graph being captured, and other questions could invalidate it. */
SB_APART static void ask_about_stream(struct sb_hooked_call *call)
{
    CUstream stream = call->stream_handle;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (SB_DRIVER(stream_capturing, stream, &capture) != CUDA_SUCCESS)
        return;
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE || sb_graphics_captures(stream)) {
        call->entry.flags |= SB_CALL_CAPTURED;
        return;
    }
    call->stream = sb_stream_use(stream, &call->thread->latest_stream);
    if (call->stream && stream == CU_STREAM_PER_THREAD)
        own_stream = call->stream->key;
    if (call->stream && call->stream->is_blocking)
        before_blocking_stream(call->stream->context);
}

void sb_on_stream(struct sb_hooked_call *call, CUstream stream)
{
    if (SB_LIKELY(!stream))
        stream = call->variant == SB_VARIANT_PER_THREAD ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    call->on_stream = true;
    call->stream_handle = stream;

    /* The legacy stream is never captured itself, so only a mark has to mind others' captures. */
    if (SB_LIKELY(stream == CU_STREAM_LEGACY))
        call->stream = sb_stream_if_current_legacy(call->thread->latest_stream);
    if (SB_UNLIKELY(!call->stream))
        ask_about_stream(call);
    call->entry.stream = call->stream ? call->stream->id : 0;
}

void sb_on_capture(struct sb_hooked_call *call, CUstream stream)
{
    sb_on_stream(call, stream);
    sb_leave_unrecorded(call);
}

SB_APART void sb_on_context(struct sb_hooked_call *call, CUcontext context)
{
    struct sb_context *known = sb_context_of(context);
    /* Memory and modules belong to a green context's parent, so calls about them wait for that. */
    enum sb_action action = call->hook->action;
    if (known && known->parent && action != SB_ACTION_SYNCHRONIZE &&
        action != SB_ACTION_EVENT_RECORD && action != SB_ACTION_EVENT_WAIT)
        known = known->parent;
    call->entry.detail.subject.context = known ? known->id : 0;
}

/* Freeing waits for the allocation's context, which need not be the current one. */
void sb_on_allocation(struct sb_hooked_call *call, CUdeviceptr address)
{
    CUcontext owner = NULL;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_CONTEXT;
    void *answer = &owner;
    call->entry.detail.subject.handle = address;
    if (address && SB_DRIVER(pointer_attributes, 1, &attribute, &answer, address) == CUDA_SUCCESS)
        sb_on_context(call, owner);
}

void sb_release_thread_streams(void)
{
    sb_stream_release(sb_this_thread.latest_stream);
    sb_this_thread.latest_stream = NULL;
    if (own_stream.default_of)
        sb_stream_forget_key(&own_stream);
}
