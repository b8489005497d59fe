#include "analysis/timeline/marks.h"

#include "analysis/input/descriptors.h"

#include <stdlib.h>
#include <string.h>

/* What the members of a group are taken to have run, beside the time of the group itself. */
#define MEMBER_NS (2 * SB_US)

#define MAX_JOINS_VISITED 64

void sb_await_mark(struct sb_timeline *timeline, struct sb_op *op)
{
    struct sb_stream_state *stream = sb_timeline_stream(timeline, op->stream);
    size_t pending = stream->marked.count - stream->marked_done;
    if (stream->marked_done > pending) {
        memmove(stream->marked.items, stream->marked.items + stream->marked_done,
                pending * sizeof(struct sb_op *));
        stream->marked.count = pending;
        stream->marked_done = 0;
    }
    *SB_APPEND(stream->marked) = sb_op_hold(op);
    stream->deepest = sb_max(stream->deepest, pending + 1);
}

void sb_take_late_mark(struct sb_timeline *timeline, const struct sb_late_mark_record *record)
{
    struct sb_stream_state *stream = sb_timeline_stream(timeline, record->stream);
    if (stream->marked_done == stream->marked.count)
        return;
    struct sb_op *op = stream->marked.items[stream->marked.count - 1];
    op->unmarked = false;
    op->late_mark_ns = record->at_ns;
}

/* By when its predecessors had ended. No poll sees a join, or a brief copy. */
static uint64_t ready_by_ns(const struct sb_op *op, unsigned *joins)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < sb_op_edge_count(op); i++) {
        const struct sb_op *before = sb_op_edge(op, i).op;
        bool is_unseen = (!before->descriptor || before->brief) && ++*joins < MAX_JOINS_VISITED;
        ns = sb_max(ns, is_unseen ? ready_by_ns(before, joins) : before->latest_ns);
    }
    return ns;
}

/* No poll tells which of them ran long. So all are taken to be short, and the last also stands for
 * the whole group. */
static void form_group(struct sb_input *input, struct sb_op **members, size_t count,
                       uint64_t ready_ns)
{
    const struct sb_op_descriptor **descriptors = sb_allocate(count * sizeof *descriptors);
    for (size_t i = 0; i < count; i++) {
        descriptors[i] = members[i]->descriptor;
        ready_ns = sb_max(ready_ns, members[i]->from_ns) + MEMBER_NS;
        if (i + 1 < count)
            members[i]->latest_ns = sb_min(members[i]->latest_ns, ready_ns);
    }
    members[count - 1]->descriptor = sb_describe_group(input, descriptors, count);
    free((void *)descriptors);
}

static bool can_be_member(const struct sb_op *op)
{
    return op->action == SB_ACTION_KERNEL && op->descriptor && !op->resolved &&
           !op->activities.count && !op->descriptor->members.count;
}

/* Looks at the launches of the stream's oldest mark, which was pending at that time. */
static void group_if_long(struct sb_input *input, struct sb_stream_state *stream,
                          uint64_t pending_ns)
{
    size_t most = stream->marked.count - stream->marked_done;
    if (!most || !stream->marked.items[stream->marked_done]->unmarked)
        return;
    struct sb_op **members = stream->marked.items + stream->marked_done;
    /* CUPTI may have seen the first few end. */
    for (; most > 1 && members[0]->unmarked && members[0]->activities.count; most--)
        members++;
    size_t count = 0;
    while (count < most && (!count || members[count - 1]->unmarked))
        if (!can_be_member(members[count++]))
            return;
    const struct sb_op *last = members[count - 1];
    uint64_t ready_ns = ready_by_ns(members[0], &(unsigned){0});
    uint64_t from_ns = sb_max(ready_ns, sb_max(last->returned_ns, last->late_mark_ns));
    if (count > 1 && sb_minus_or_zero(pending_ns, from_ns) > SB_GROUP_RAN_LONG_NS)
        form_group(input, members, count, ready_ns);
}

void sb_take_progress(struct sb_tracker *tracker, const struct sb_progress_record *progress,
                      bool tells_apart)
{
    struct sb_stream_state *stream = sb_timeline_stream(&tracker->timeline, progress->stream);
    if (!tells_apart)
        group_if_long(tracker->input, stream, progress->pending_ns);
    /* What a poll found pending is the first mark, and so all that follows it. */
    uint64_t pending_ns = 0;
    for (uint32_t seen = 0; seen < progress->marks && stream->marked_done < stream->marked.count;) {
        struct sb_op *op = stream->marked.items[stream->marked_done++];
        if (!op->unmarked && !seen++ &&
            (!op->late_mark_ns || progress->pending_ns > op->late_mark_ns + SB_LATE_MARK_NS))
            pending_ns = progress->pending_ns;
        op->earliest_ns = sb_max(op->earliest_ns, pending_ns);
        op->given_up = !progress->done_ns;
        if (progress->done_ns && progress->done_ns < op->latest_ns) {
            op->latest_ns = progress->done_ns;
            sb_op_bound_predecessors(op, progress->done_ns);
        }
        sb_op_release(op);
    }
}

void sb_group_pending_launches(struct sb_tracker *tracker)
{
    SB_EACH (stream, tracker->timeline.streams)
        if (stream->marked_done < stream->marked.count &&
            !sb_op_is_bounded(stream->marked.items[stream->marked_done]))
            group_if_long(tracker->input, stream, tracker->input->now_ns);
}
