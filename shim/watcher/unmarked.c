#include "watcher/unmarked.h"

#include "core/log.h"
#include "driver/driver.h"

/* The GPU keeps up once so many polls in a row have found no mark as old as this. */
#define CALM_POLLS 3
#define BEHIND_NS (100 * SB_US)

static atomic_bool has_left_any;

bool sb_gpu_keeps_up(const struct sb_stream *stream)
{
    return sb_load_relaxed(&stream->calm_polls) == CALM_POLLS;
}

bool sb_leave_unmarked(struct sb_stream *stream, struct sb_return_record *returned, uint64_t ticket,
                       sb_launch_kind kind)
{
    if (!sb_poll_is_far_off(returned->return_ns) || SB_UNLIKELY(!sb_gpu_keeps_up(stream)))
        return false;
    sb_spin_lock(&sb_pool_of(stream)->lock);
    uint16_t count = sb_load_relaxed(&stream->unmarked.count);
    if (SB_UNLIKELY(count == SB_MOST_IN_GROUP - 1) ||
        SB_UNLIKELY(!sb_enqueues_alone(ticket, stream->enqueuers)) ||
        SB_UNLIKELY(!sb_may_leave_unmarked(stream))) {
        sb_spin_unlock(&sb_pool_of(stream)->lock);
        return false;
    }
    if (SB_UNLIKELY(!count))
        sb_store_relaxed(&has_left_any, true);
    sb_add_unmarked_locked(stream, kind);
    sb_store_relaxed(&stream->last_unmarked_ns, returned->return_ns);
    returned->flags |= SB_RETURN_UNMARKED;
    if (sb_marks_were_overlapped(stream, ticket))
        returned->flags |= SB_RETURN_OVERLAPPED;
    sb_log_append(SB_RECORD_RETURN, returned, sizeof *returned);
    sb_marks_unlock_and_watch(stream);
    return true;
}

/* The mark counts only if the same launches are still unmarked once it is recorded. Any other work
 * that went before it has marked them itself. If `must_be_alone`, no launch may be under way
 * either. Returns its time, or 0. */
static uint64_t add_late_mark(struct sb_stream *stream, bool must_be_alone)
{
    uint32_t changes = stream->unmarked_changes;
    uint64_t enqueuers = stream->enqueuers;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!stream->unmarked.count || (must_be_alone && (uint32_t)enqueuers))
        return 0;
    bool is_safe = SB_DRIVER(stream_capturing, CU_STREAM_LEGACY, &capture) == CUDA_SUCCESS;
    struct sb_mark *mark = is_safe ? sb_mark_record(stream, CU_STREAM_LEGACY) : NULL;
    struct sb_late_mark_record record = {.stream = stream->id, .at_ns = sb_now_ns()};
    struct sb_mark_pool *pool = sb_pool_of(stream);
    sb_spin_lock(&pool->lock);
    bool is_due = stream->unmarked_changes == changes && stream->unmarked.count &&
                  (!must_be_alone || stream->enqueuers == enqueuers);
    if (mark && is_due) {
        sb_log_append(SB_RECORD_LATE_MARK, &record, sizeof record);
        sb_mark_queue_locked(stream, mark, record.at_ns, (struct sb_launch_verdict){0});
    } else if (mark) {
        sb_marks_give_back_locked(pool, mark, mark, sb_context_has_ended(stream->context));
    } else if (is_due) {
        sb_take_unmarked_locked(stream, (sb_launch_kind[SB_MOST_IN_GROUP]){0});
    }
    /* A stream with unmarked launches is watched already. */
    sb_spin_unlock(&pool->lock);
    return mark && is_due ? record.at_ns : 0;
}

void sb_mark_late(struct sb_stream *stream)
{
    if (sb_may_leave_unmarked(stream) && sb_context_is_usable(stream->context))
        add_late_mark(stream, false);
}

bool sb_has_left_unmarked(void)
{
    return has_left_any;
}

/* They will share the stream's next mark, if it ever gets one. */
static void give_up(struct sb_stream *stream)
{
    sb_spin_lock(&sb_pool_of(stream)->lock);
    sb_take_unmarked_locked(stream, (sb_launch_kind[SB_MOST_IN_GROUP]){0});
    sb_spin_unlock(&sb_pool_of(stream)->lock);
}

uint64_t sb_mark_if_left_unmarked(struct sb_stream *stream)
{
    const struct sb_context *context = stream->context;
    if (!sb_load_relaxed(&stream->unmarked.count))
        return 0;
    if (context->blocking_streams == SB_HAS_BLOCKING_STREAMS || sb_context_has_ended(context)) {
        give_up(stream);
        return 0;
    }
    bool is_last_chance = context->blocking_streams || context->wants_timestamps;
    bool has_paused = stream->last_unmarked_ns + SB_MARKED_BEFORE_POLL_NS < sb_now_ns();
    CUcontext popped = NULL;
    if (!(is_last_chance || has_paused) || !sb_context_is_usable(context) ||
        SB_DRIVER(context_push, context->handle) != CUDA_SUCCESS)
        return 0;
    uint64_t at_ns = add_late_mark(stream, true);
    SB_DRIVER(context_pop, &popped);
    return at_ns;
}

static uint64_t since(uint64_t then_ns, uint64_t now_ns)
{
    return now_ns > then_ns ? now_ns - then_ns : 0;
}

void sb_learn_from_poll(struct sb_stream *stream)
{
    if (!stream->is_legacy)
        return;
    const struct sb_mark *oldest = stream->oldest_mark;
    uint64_t launched_for_ns = oldest ? since(oldest->recorded_ns, stream->seen_pending_ns) : 0;
    uint64_t running_for_ns = since(stream->retired_ns, stream->seen_pending_ns);
    if (oldest)
        sb_group_was_pending(&oldest->group, launched_for_ns,
                             running_for_ns < launched_for_ns ? running_for_ns : launched_for_ns);
    uint8_t before = sb_load_relaxed(&stream->calm_polls);
    uint8_t polls = launched_for_ns > BEHIND_NS ? 0 : before + (before < CALM_POLLS);
    if (polls != before)
        sb_store_relaxed(&stream->calm_polls, polls);
}
