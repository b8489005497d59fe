#include "watcher/unmarked.h"

#include "core/log.h"
#include "driver/driver.h"

/* The GPU keeps up once so many polls in a row have found no mark as old as this. */
#define CALM_POLLS 3
#define BEHIND_NS (100 * SB_US)

struct late_mark {
    uint64_t at_ns; /* 0 if none was made */
    CUevent event;
    bool has_failed;
};

atomic_uint sb_late_marks_under_way;
static atomic_bool has_left_any;

bool sb_gpu_keeps_up(const struct sb_stream *stream)
{
    return sb_load_relaxed(&stream->calm_polls) == CALM_POLLS;
}

bool sb_leave_unmarked(struct sb_stream *stream, struct sb_return_record *returned,
                       struct sb_enqueue_ticket ticket, sb_launch_kind kind)
{
    if (!sb_poll_is_far_off(returned->return_ns) || SB_UNLIKELY(!sb_gpu_keeps_up(stream)))
        return false;
    sb_spin_lock(&sb_pool_of(stream)->lock);
    uint16_t count = sb_load_relaxed(&stream->unmarked.count);
    if (SB_UNLIKELY(count == SB_MOST_IN_GROUP - 1) ||
        SB_UNLIKELY(!sb_enqueues_alone(stream, ticket)) ||
        SB_UNLIKELY(!sb_may_leave_unmarked(stream))) {
        sb_spin_unlock(&sb_pool_of(stream)->lock);
        return false;
    }
    if (SB_UNLIKELY(!count))
        sb_store_relaxed(&has_left_any, true);
    sb_add_unmarked_locked(stream, kind);
    sb_store_relaxed(&stream->last_unmarked_ns, returned->return_ns);
    returned->flags |= SB_RETURN_UNMARKED;
    sb_end_enqueue_locked(stream, ticket, returned);
    sb_log_append(SB_RECORD_RETURN, returned, sizeof *returned);
    sb_marks_unlock_and_watch(stream);
    return true;
}

/* The mark counts only if the same launches are still unmarked once it is recorded. Any other work
 * that went before it has marked them itself. If `must_be_alone`, no launch may be under way
 * either. */
static struct late_mark try_late_mark(struct sb_stream *stream, bool must_be_alone)
{
    uint32_t changes = stream->unmarked_changes;
    uint32_t ended = stream->enqueues_ended;
    uint32_t begun = stream->enqueues_begun;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!stream->unmarked.count || (must_be_alone && begun != ended) ||
        stream->context->blocking_streams == SB_HAS_BLOCKING_STREAMS ||
        !sb_context_is_usable(stream->context))
        return (struct late_mark){0};
    CUresult result = SB_DRIVER(stream_capturing, CU_STREAM_LEGACY, &capture);
    struct sb_mark *mark = result == CUDA_SUCCESS ? sb_mark_record(stream, CU_STREAM_LEGACY) : NULL;
    if (!mark) {
        sb_note_if_fault(stream->context, result);
        return (struct late_mark){.has_failed = true};
    }
    struct sb_late_mark_record record = {.stream = stream->id, .at_ns = sb_now_ns()};
    struct late_mark made = {record.at_ns, mark->event, false};
    struct sb_mark_pool *pool = sb_pool_of(stream);
    sb_spin_lock(&pool->lock);
    bool is_due = stream->unmarked_changes == changes && stream->unmarked.count &&
                  (!must_be_alone || stream->enqueues_begun == begun);
    if (is_due) {
        sb_log_append(SB_RECORD_LATE_MARK, &record, sizeof record);
        sb_mark_queue_locked(stream, mark, record.at_ns, (struct sb_launch_verdict){0});
    } else {
        sb_marks_give_back_locked(pool, mark, mark, sb_context_has_ended(stream->context));
    }
    /* A stream with unmarked launches is watched already. */
    sb_spin_unlock(&pool->lock);
    return is_due ? made : (struct late_mark){0};
}

void sb_mark_late(struct sb_stream *stream, bool is_for_query)
{
    if (!sb_may_leave_unmarked(stream))
        return;
    sb_late_marks_under_way++;
    struct late_mark mark = try_late_mark(stream, false);
    while (is_for_query && mark.at_ns &&
           SB_DRIVER(event_query, mark.event) == CUDA_ERROR_NOT_READY &&
           sb_now_ns() < mark.at_ns + SB_LATE_MARK_NS)
        continue;
    sb_late_marks_under_way--;
}

SB_SELDOM void sb_await_late_marks(uint64_t most_ns)
{
    uint64_t began_ns = sb_now_ns();
    for (uint64_t ns = 0; sb_late_marks_under_way && ns < most_ns; ns = sb_now_ns() - began_ns)
        if (ns > SB_LATE_MARK_NS)
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = SB_LATE_MARK_NS}, NULL);
}

bool sb_has_left_unmarked(void)
{
    return has_left_any;
}

/* On record they get a mark that is given up at once, so it must be the oldest. Until then they can
 * still share the stream's next one. */
static void give_up(struct sb_stream *stream)
{
    struct sb_late_mark_record mark = {.stream = stream->id, .at_ns = sb_now_ns()};
    struct sb_progress_record progress = {.stream = stream->id, .marks = 1};
    sb_spin_lock(&sb_pool_of(stream)->lock);
    if (!stream->newest_mark &&
        sb_take_unmarked_locked(stream, (sb_launch_kind[SB_MOST_IN_GROUP]){0})) {
        sb_log_append(SB_RECORD_LATE_MARK, &mark, sizeof mark);
        sb_log_append(SB_RECORD_PROGRESS, &progress, sizeof progress);
    }
    sb_spin_unlock(&sb_pool_of(stream)->lock);
}

static struct late_mark mark_from_watcher(struct sb_stream *stream)
{
    CUcontext popped = NULL;
    if (SB_DRIVER(context_push, stream->context->handle) != CUDA_SUCCESS)
        return (struct late_mark){.has_failed = true};
    sb_late_marks_under_way++;
    struct late_mark mark = try_late_mark(stream, true);
    sb_late_marks_under_way--;
    SB_DRIVER(context_pop, &popped);
    return mark;
}

uint64_t sb_mark_if_left_unmarked(struct sb_stream *stream, bool is_last_chance)
{
    const struct sb_context *context = stream->context;
    if (!sb_load_relaxed(&stream->unmarked.count))
        return 0;
    bool has_paused = stream->last_unmarked_ns + SB_MARKED_BEFORE_POLL_NS < sb_now_ns();
    struct late_mark mark = {.has_failed = context->blocking_streams == SB_HAS_BLOCKING_STREAMS ||
                                           sb_context_has_ended(context)};
    if (!mark.has_failed && (is_last_chance || has_paused) && sb_context_is_usable(context))
        mark = mark_from_watcher(stream);
    if (mark.has_failed)
        give_up(stream);
    return mark.at_ns;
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
