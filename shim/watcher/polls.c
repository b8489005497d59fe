#include "watcher/polls.h"

#include "core/log.h"
#include "driver/driver.h"
#include "watcher/host_timestamps.h"
#include "watcher/unmarked.h"

/* A GPU that keeps up with the host is no more than this many marks behind it. */
#define MARKS_IN_FLIGHT 3
#define LONG_INTERVAL_NS (200 * SB_US)

static struct sb_stream *watched;
static uint64_t polled_ns;

/* Moves *mark on by at most `steps`, and returns how many it took. */
static uint32_t advance(struct sb_mark **mark, uint32_t steps)
{
    uint32_t taken = 0;
    for (struct sb_mark *next; taken < steps && (next = (*mark)->next); taken++)
        *mark = next;
    return taken;
}

/* Reports the stream's marks up to `last`, and returns them to the pool. */
static void retire(struct sb_stream *stream, struct sb_mark *last, uint32_t count, uint64_t done_ns)
{
    struct sb_progress_record progress = {
        .stream = stream->id,
        .pending_ns = stream->seen_pending_ns,
        .done_ns = done_ns,
        .marks = count,
    };
    sb_log_append(SB_RECORD_PROGRESS, &progress, sizeof progress);
    stream->old_marks -= count < stream->old_marks ? count : stream->old_marks;
    sb_spin_lock(&sb_pool_of(stream)->lock);
    struct sb_mark *first = sb_load_relaxed(&stream->oldest_mark);
    sb_store_relaxed(&stream->oldest_mark, sb_load_relaxed(&last->next));
    sb_store_relaxed(&stream->pending_marks, sb_load_relaxed(&stream->pending_marks) - count);
    if (last == stream->newest_mark)
        stream->newest_mark = NULL;
    sb_marks_give_back_locked(sb_pool_of(stream), first, last,
                              sb_context_has_ended(stream->context));
    sb_spin_unlock(&sb_pool_of(stream)->lock);
}

static void give_up(struct sb_stream *stream, struct sb_mark *oldest)
{
    uint32_t count = 1 + advance(&oldest, UINT32_MAX);
    retire(stream, oldest, count, 0);
}

/* The context has ended, so its marks cannot be queried, but some may have timestamps. */
static void retire_by_timestamps(struct sb_stream *stream, struct sb_mark *mark)
{
    for (uint32_t count = 1; mark; count++) {
        struct sb_mark *next = mark->next;
        uint64_t timestamp_ns = mark->timestamp_ns;
        if (timestamp_ns > stream->seen_pending_ns) {
            if (count == 1 && timestamp_ns - stream->seen_pending_ns > SB_TIMESTAMP_DELAY_NS)
                stream->seen_pending_ns = timestamp_ns - SB_TIMESTAMP_DELAY_NS;
            retire(stream, mark, count, timestamp_ns);
            count = 0;
        }
        mark = next;
    }
    if (stream->oldest_mark)
        give_up(stream, stream->oldest_mark);
}

/* The oldest mark is done. Marks finish in order, so a slow poll can find the last of hundreds that
 * are done in a few queries, by doubling its stride and then halving it. After a long sleep, a
 * stream that has been keeping up is searched from its newest mark.
 *
 * A mark that was found pending is not asked about again. Were it done by then, the first answer
 * would be lost, and kernels of a few microseconds would seem shorter than they are. */
static void retire_finished(struct sb_stream *stream, struct sb_mark *last)
{
    uint64_t done_ns = sb_now_ns();
    uint64_t next_pending_ns = stream->seen_pending_ns;
    bool from_newest = stream->keeps_up && done_ns - stream->seen_pending_ns > LONG_INTERVAL_NS;
    uint32_t count = 1;
    uint32_t in_doubt = UINT32_MAX; /* between `last` and the oldest that was found pending */
    uint32_t stride = 1;
    /* A query can hang for longer than a call that ends the context waits for us. */
    while (in_doubt && sb_context_is_usable(stream->context)) {
        uint32_t wanted = in_doubt == UINT32_MAX              ? (from_newest ? in_doubt : stride)
                          : from_newest && stride <= in_doubt ? in_doubt + 1 - (stride + 1) / 2
                                                              : (in_doubt + 1) / 2;
        struct sb_mark *probe = last;
        uint32_t steps = advance(&probe, wanted);
        if (!steps)
            break;
        uint64_t asked_ns = sb_now_ns();
        CUresult result = SB_DRIVER(event_query, probe->event);
        if (result == CUDA_SUCCESS) {
            done_ns = sb_now_ns();
            last = probe;
            count += steps;
            if (steps < wanted)
                break;
            from_newest = false;
            in_doubt -= in_doubt == UINT32_MAX ? 0 : steps;
        } else {
            next_pending_ns = result == CUDA_ERROR_NOT_READY ? asked_ns : stream->seen_pending_ns;
            in_doubt = steps - 1;
        }
        stride *= 2;
    }
    if (in_doubt)
        next_pending_ns = stream->seen_pending_ns;
    retire(stream, last, count, done_ns);
    stream->seen_pending_ns = next_pending_ns;
    stream->retired_ns = done_ns;
    stream->keeps_up = sb_load_relaxed(&stream->pending_marks) <= MARKS_IN_FLIGHT;
}

static void poll_oldest(struct sb_stream *stream, struct sb_poll_outcome *outcome)
{
    struct sb_mark *oldest = stream->oldest_mark;
    if (!oldest)
        return;
    if (!sb_context_is_usable(stream->context)) {
        if (sb_context_has_ended(stream->context))
            retire_by_timestamps(stream, oldest);
        return;
    }
    uint64_t asked_ns = sb_now_ns();
    CUresult result = SB_DRIVER(event_query, oldest->event);
    if (result == CUDA_ERROR_NOT_READY) {
        stream->seen_pending_ns = asked_ns;
    } else if (result == CUDA_SUCCESS) {
        retire_finished(stream, oldest);
        outcome->completed = true;
    } else {
        sb_note_fault(stream->context, result);
        give_up(stream, oldest);
    }
}

static void poll_stream(struct sb_stream *stream, bool is_awaited, struct sb_poll_outcome *outcome)
{
    poll_oldest(stream, outcome);
    /* On an idle GPU a late mark is done in a moment, which spares waiting for the next poll. */
    uint64_t late_ns = sb_mark_if_left_unmarked(stream, is_awaited);
    while (late_ns && stream->oldest_mark && sb_context_is_usable(stream->context) &&
           stream->seen_pending_ns <= late_ns + SB_LATE_MARK_NS &&
           sb_now_ns() < late_ns + 2 * SB_LATE_MARK_NS)
        poll_oldest(stream, outcome);
    sb_learn_from_poll(stream);
    outcome->shares_marks |= sb_load_relaxed(&stream->last_unmarked_ns) > polled_ns;
    if (sb_load_relaxed(&stream->context->wants_timestamps))
        sb_host_timestamps_request(stream);
}

/* Returns true if the stream has no marks, in which case the next one will announce it again. */
static bool stop_watching(struct sb_stream *stream)
{
    if (stream->oldest_mark)
        return false;
    sb_spin_lock(&sb_pool_of(stream)->lock);
    bool is_empty = !stream->newest_mark && !stream->unmarked.count;
    stream->watched = !is_empty;
    sb_spin_unlock(&sb_pool_of(stream)->lock);
    return is_empty;
}

struct sb_poll_outcome sb_marks_poll(bool is_awaited)
{
    struct sb_stream *arrived = sb_marks_take_arrivals();
    while (arrived) {
        struct sb_stream *next = arrived->next_watched;
        arrived->next_watched = watched;
        watched = arrived;
        arrived = next;
    }

    struct sb_poll_outcome outcome = {0};
    for (struct sb_stream **link = &watched; *link;) {
        struct sb_stream *stream = *link;
        /* Read first: once the stream is unwatched, a call may link it into the arrivals. */
        struct sb_stream *next = stream->next_watched;
        poll_stream(stream, is_awaited, &outcome);
        if (stop_watching(stream)) {
            *link = next;
            sb_stream_release(stream);
        } else {
            outcome.pending = true;
            outcome.lags |= stream->old_marks != 0;
            stream->old_marks = sb_load_relaxed(&stream->pending_marks);
            outcome.yields |= stream->context->yields;
            link = &stream->next_watched;
        }
    }
    polled_ns = sb_now_ns();
    return outcome;
}

bool sb_marks_are_watched(void)
{
    return watched || sb_marks_have_arrived();
}
