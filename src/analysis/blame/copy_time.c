#include "analysis/blame/copy_time.h"

#include "analysis/input/copy_speeds.h"

/* Polls place each end within a few microseconds, so less than this gives no rate worth having. */
#define SHORTEST_POLLED_NS (20 * SB_US)
#define MAX_LOOKED_AT 256

static bool has_same_route(const struct sb_op *one, const struct sb_op *other)
{
    const struct sb_copy_detail *a = &one->detail.copy;
    const struct sb_copy_detail *b = &other->detail.copy;
    return one->action == other->action && a->source_kind == b->source_kind &&
           a->destination_kind == b->destination_kind;
}

/* Copies that go one way take turns on the bus, and a mark does not tell that wait from the copy.
 */
static bool stood_in_line(const struct sb_timeline *timeline, const struct sb_op *op)
{
    uint64_t start_ns = sb_max(op->from_ns, sb_op_ready(op).latest_ns);
    size_t looked_at = 0;
    SB_EACH (id, timeline->active_streams) {
        const struct sb_stream_state *stream = &timeline->streams.items[*id];
        if (*id == op->stream ||
            sb_timeline_device(timeline, *id) != sb_timeline_device(timeline, op->stream))
            continue;
        for (size_t i = sb_stream_first_ending_after(stream, start_ns);
             i < stream->ops.count && stream->ops.items[i]->latest_ns <= op->latest_ns; i++)
            if (has_same_route(stream->ops.items[i], op) || ++looked_at > MAX_LOOKED_AT)
                return true;
    }
    return false;
}

static uint64_t polled_ns(struct sb_tracker *tracker, const struct sb_op *op)
{
    uint64_t ns = sb_seen_duration(op);
    return ns >= SHORTEST_POLLED_NS && !stood_in_line(&tracker->timeline, op) ? ns : 0;
}

struct sb_copies sb_copy_of(struct sb_tracker *tracker, const struct sb_op *op)
{
    const struct sb_copy_detail *copy = &op->detail.copy;
    bool is_polled = op->activities.count != 1 && !op->finished_in_call;
    uint64_t ns = is_polled                   ? polled_ns(tracker, op)
                  : op->activities.count == 1 ? sb_seen_duration(op)
                  : op->resolved              ? op->end_ns - op->start_ns
                                              : 0;
    /* Without its activity record, a memset's time is mostly that of its neighbours. */
    if (op->action != SB_ACTION_COPY && !op->activities.count)
        ns = 0;
    return (struct sb_copies){
        .source = copy->source_kind,
        .destination = copy->destination_kind,
        .count = 1,
        .bytes = copy->bytes,
        .own_ns = ns,
        .timed_bytes = ns ? copy->bytes : 0,
        .estimated = is_polled && ns,
    };
}

bool sb_copy_read_file(const struct sb_call *call, uint64_t own_ns)
{
    return call->action == SB_ACTION_COPY &&
           (call->exit.detail.faults.major_faults ||
            (call->exit.flags & SB_RETURN_MAPPED_FILE &&
             own_ns > call->entry.detail.copy.bytes / SB_RESIDENT_BYTES_PER_NS));
}
