#include "watcher/host_timestamps.h"

#include "driver/driver.h"

/* Each takes two places in a launch queue. Marks beyond these share the last one's timestamp. */
#define MAX_TIMESTAMPS 64

static void CUDA_CB timestamp(void *mark)
{
    ((struct sb_mark *)mark)->timestamp_ns = sb_now_ns();
    ((struct sb_mark *)mark)->pending_callbacks--;
}

/* In a stream of our own, so the program's streams get no more work and are not held up. */
static void enqueue_timestamps(const struct sb_context *context, struct sb_mark *mark)
{
    CUstream ours = NULL;
    if (SB_DRIVER(stream_create, &ours, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        return;
    for (unsigned count = 0; mark && sb_context_is_usable(context); mark = mark->next) {
        bool is_wanted = !mark->awaits_timestamp && (++count < MAX_TIMESTAMPS || !mark->next);
        mark->awaits_timestamp = true;
        if (is_wanted && SB_DRIVER(stream_wait, ours, mark->event, 0) == CUDA_SUCCESS) {
            mark->pending_callbacks++;
            if (SB_DRIVER(host_function, ours, timestamp, mark) != CUDA_SUCCESS)
                mark->pending_callbacks--;
        }
    }
    /* Otherwise one of these calls hung, and the stream may have gone with its context. */
    if (sb_context_is_usable(context))
        SB_DRIVER(stream_destroy, ours);
}

void sb_host_timestamps_request(struct sb_stream *stream)
{
    struct sb_mark *oldest = stream->oldest_mark;
    CUcontext popped = NULL;
    if (!oldest || oldest->awaits_timestamp || !sb_context_is_usable(stream->context) ||
        SB_DRIVER(context_push, stream->context->handle) != CUDA_SUCCESS)
        return;
    enqueue_timestamps(stream->context, oldest);
    SB_DRIVER(context_pop, &popped);
}
