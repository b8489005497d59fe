#include "watcher/marks.h"

#include "core/log.h"
#include "driver/driver.h"

#include <string.h>

/* Calls push streams here, and the watcher moves them to its own list. */
static struct sb_stream *_Atomic arrivals;

atomic_uint sb_unmarked_stream_count;

struct sb_enqueue_ticket sb_marks_announce(struct sb_stream *stream)
{
    /* It arrives from the watcher's core while the call is made. */
    sb_prefetch_to_write(&sb_pool_of(stream)->lock);
    uint32_t ended = stream->enqueues_ended;
    return (struct sb_enqueue_ticket){ended, stream->enqueues_begun++};
}

void sb_end_enqueue_locked(struct sb_stream *stream, struct sb_enqueue_ticket ticket,
                           struct sb_return_record *returned)
{
    if (SB_UNLIKELY(!sb_enqueues_alone(stream, ticket)))
        returned->flags |= SB_RETURN_OVERLAPPED;
    atomic_store_explicit(&stream->enqueues_ended, sb_load_relaxed(&stream->enqueues_ended) + 1,
                          memory_order_release);
}

SB_APART void sb_end_enqueue(struct sb_stream *stream, struct sb_enqueue_ticket ticket,
                             struct sb_return_record *returned)
{
    sb_spin_lock(&sb_pool_of(stream)->lock);
    sb_end_enqueue_locked(stream, ticket, returned);
    sb_spin_unlock(&sb_pool_of(stream)->lock);
}

SB_SELDOM static struct sb_mark *skip(struct sb_context *context, const char *why)
{
    if (!atomic_exchange(&context->noted_skip, true))
        sb_log_note(SB_NOTE_MARKS_SKIPPED, 0, why);
    return NULL;
}

/* Two threads may both write the note. Otherwise one could give marks up before it is on record,
 * and their work would not be among the fault's suspects. */
SB_SELDOM void sb_note_fault(struct sb_context *context, CUresult result)
{
    const char *name = NULL;
    if (!context->faulted && result != CUDA_ERROR_DEINITIALIZED) {
        SB_DRIVER(error_name, result, &name);
        sb_log_note(SB_NOTE_DEVICE_FAULT, result, name);
    }
    context->faulted = true;
}

SB_SELDOM bool sb_note_if_fault(struct sb_context *context, CUresult result)
{
    bool is_fault =
        result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
        result == CUDA_ERROR_ASSERT ||
        (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
    if (is_fault)
        sb_note_fault(context, result);
    return is_fault;
}

struct sb_mark *sb_mark_record(struct sb_stream *stream, CUstream handle)
{
    struct sb_context *context = stream->context;
    if (!sb_context_is_usable(context))
        return skip(context, "their context may have been ending");
    if (SB_UNLIKELY(sb_load_relaxed(&context->faulted)))
        return NULL;
    struct sb_mark_pool *pool = sb_pool_of(stream);
    const char *why_not = NULL;
    struct sb_mark *mark = sb_mark_take(&context->pools, pool, &context->handle, &why_not);
    if (!mark)
        return skip(context, why_not);
    CUresult result = SB_DRIVER(event_record, mark->event, handle);
    if (SB_LIKELY(result == CUDA_SUCCESS))
        return mark;
    sb_spin_lock(&pool->lock);
    sb_marks_give_back_locked(pool, mark, mark, sb_context_has_ended(context));
    sb_spin_unlock(&pool->lock);
    return sb_note_if_fault(context, result) ? NULL
                                             : skip(context, "an event could not be recorded");
}

static void set_count_locked(struct sb_stream *stream, uint16_t count)
{
    sb_store_relaxed(&stream->unmarked.count, count);
    sb_store_relaxed(&stream->unmarked_changes, sb_load_relaxed(&stream->unmarked_changes) + 1);
}

void sb_add_unmarked_locked(struct sb_stream *stream, sb_launch_kind kind)
{
    uint16_t count = sb_load_relaxed(&stream->unmarked.count);
    if (SB_UNLIKELY(!count))
        sb_unmarked_stream_count++;
    stream->unmarked.kinds[count] = kind;
    set_count_locked(stream, count + 1);
}

uint16_t sb_take_unmarked_locked(struct sb_stream *stream, sb_launch_kind *kinds)
{
    uint16_t count = sb_load_relaxed(&stream->unmarked.count);
    if (!count)
        return 0;
    memcpy(kinds, stream->unmarked.kinds, sizeof stream->unmarked.kinds);
    set_count_locked(stream, 0);
    sb_unmarked_stream_count--;
    return count;
}

void sb_mark_queue_locked(struct sb_stream *stream, struct sb_mark *mark, uint64_t recorded_ns,
                          struct sb_launch_verdict launch)
{
    sb_store_relaxed(&mark->next, NULL);
    sb_store_relaxed(&mark->timestamp_ns, 0);
    mark->awaits_timestamp = false;
    mark->recorded_ns = recorded_ns;
    uint16_t count = sb_take_unmarked_locked(stream, mark->group.kinds);
    mark->group.kinds[count] = launch.kind;
    mark->group.was_short = count || launch.is_short;
    sb_store_relaxed(&mark->group.count, count + (launch.kind != 0));
    /* Release: the watcher follows these links without the lock. */
    atomic_store_explicit(stream->newest_mark ? &stream->newest_mark->next : &stream->oldest_mark,
                          mark, memory_order_release);
    stream->newest_mark = mark;
    sb_store_relaxed(&stream->pending_marks, sb_load_relaxed(&stream->pending_marks) + 1);
}

void sb_marks_unlock_and_watch(struct sb_stream *stream)
{
    bool arrives = !stream->watched;
    stream->watched = true;
    sb_spin_unlock(&sb_pool_of(stream)->lock);
    if (SB_LIKELY(!arrives))
        return;
    stream->references++;
    stream->next_watched = arrivals;
    while (!atomic_compare_exchange_weak(&arrivals, &stream->next_watched, stream))
        continue;
}

void sb_mark_publish(struct sb_stream *stream, struct sb_mark *mark,
                     struct sb_return_record *returned, struct sb_enqueue_ticket ticket,
                     struct sb_launch_verdict launch)
{
    returned->flags |= SB_RETURN_MARKED;
    sb_spin_lock(&sb_pool_of(stream)->lock);
    sb_end_enqueue_locked(stream, ticket, returned);
    sb_log_append(SB_RECORD_RETURN, returned, sizeof *returned);
    sb_mark_queue_locked(stream, mark, returned->return_ns, launch);
    sb_marks_unlock_and_watch(stream);
}

struct sb_stream *sb_marks_take_arrivals(void)
{
    return arrivals ? atomic_exchange(&arrivals, NULL) : NULL;
}

bool sb_marks_have_arrived(void)
{
    return arrivals;
}
