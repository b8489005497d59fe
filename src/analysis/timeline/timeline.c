#include "analysis/timeline/timeline.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#define BRIEF_NS (2 * SB_US)

/* A wait uses the event's state at the time of the call, so this is replaced, never changed. */
struct sb_event_state {
    uint64_t handle;
    struct sb_op *recorded;
    UT_hash_handle hh;
};

struct sb_stream_state *sb_timeline_stream(struct sb_timeline *timeline, uint32_t stream)
{
    while (timeline->streams.count < timeline->definitions->streams.count)
        (void)SB_APPEND(timeline->streams);
    return &timeline->streams.items[stream];
}

static struct sb_context_state *context_state(struct sb_timeline *timeline, uint32_t context)
{
    while (timeline->contexts.count < timeline->definitions->contexts.count)
        (void)SB_APPEND(timeline->contexts);
    return &timeline->contexts.items[context];
}

static const struct sb_stream_record *stream_record(const struct sb_timeline *timeline,
                                                    uint32_t stream)
{
    return &timeline->definitions->streams.items[stream];
}

uint32_t sb_timeline_device(const struct sb_timeline *timeline, uint32_t stream)
{
    return timeline->definitions->contexts.items[stream_record(timeline, stream)->context].device;
}

static struct sb_context_state *family_of(struct sb_timeline *timeline, uint32_t context)
{
    uint32_t parent = timeline->definitions->contexts.items[context].parent;
    return context_state(timeline, parent ? parent : context);
}

static struct sb_op *create(struct sb_timeline *timeline, uint32_t stream, uint64_t at_ns)
{
    struct sb_op *op = sb_allocate(sizeof *op);
    op->references = 1;
    op->stream = stream;
    op->call_number = timeline->call_count;
    op->sequence = ++timeline->op_count;
    op->entered_ns = op->from_ns = at_ns;
    op->latest_ns = SB_NEVER;
    *SB_APPEND(timeline->ops) = op;
    return op;
}

static void replace(struct sb_op **slot, struct sb_op *op)
{
    sb_op_hold(op);
    sb_op_release(*slot);
    *slot = op;
}

/* Follows the tails of a context's streams: all of them, or those that the legacy stream joins. A
 * tail that had ended by then is dropped from the list, which keeps it short. */
static void follow_busy_streams(struct sb_timeline *timeline, struct sb_op *op, uint32_t context,
                                enum sb_link link)
{
    struct sb_context_state *family = family_of(timeline, context);
    bool is_green = timeline->definitions->contexts.items[context].parent;
    size_t kept = 0;
    SB_EACH (id, family->busy_streams) {
        struct sb_stream_state *stream = sb_timeline_stream(timeline, *id);
        const struct sb_stream_record *record = stream_record(timeline, *id);
        stream->is_busy = stream->tail && stream->tail->latest_ns > op->entered_ns;
        if (!stream->is_busy)
            continue;
        family->busy_streams.items[kept++] = *id;
        bool is_joined = record->context == context && record->kind != SB_STREAM_NON_BLOCKING &&
                         record->kind != SB_STREAM_LEGACY;
        if (link == SB_LINK_LEGACY ? is_joined : !is_green || record->context == context)
            sb_op_follow(op, stream->tail, link);
    }
    family->busy_streams.count = kept;
}

/* Work in a blocking stream waits for the legacy stream, but a wait for that stream does not. */
static struct sb_op *create_behind(struct sb_timeline *timeline, uint32_t id, uint64_t at_ns,
                                   bool enqueues)
{
    const struct sb_stream_record *record = stream_record(timeline, id);
    struct sb_stream_state *stream = sb_timeline_stream(timeline, id);
    struct sb_context_state *context = context_state(timeline, record->context);
    struct sb_op *op = create(timeline, id, at_ns);
    sb_op_follow(op, stream->tail, SB_LINK_PLAIN);
    if (record->kind == SB_STREAM_LEGACY) {
        context->legacy_stream = id;
        follow_busy_streams(timeline, op, record->context, SB_LINK_LEGACY);
    } else if (enqueues && record->kind != SB_STREAM_NON_BLOCKING) {
        struct sb_op *legacy = sb_timeline_stream(timeline, context->legacy_stream)->tail;
        if (legacy && legacy->sequence != stream->joined_legacy) {
            stream->joined_legacy = legacy->sequence;
            sb_op_follow(op, legacy, SB_LINK_LEGACY);
        }
    }
    if (enqueues && context->barrier && context->barrier->latest_ns > at_ns)
        sb_op_follow(op, context->barrier, SB_LINK_PLAIN);
    struct sb_context_state *family = family_of(timeline, record->context);
    if (enqueues && family != context && family->barrier && family->barrier->latest_ns > at_ns)
        sb_op_follow(op, family->barrier, SB_LINK_PLAIN);
    return op;
}

struct sb_op *sb_timeline_enqueue(struct sb_timeline *timeline, const struct sb_call_record *call,
                                  const struct sb_op_descriptor *descriptor)
{
    struct sb_op *op = create_behind(timeline, call->stream, call->entry_ns, true);
    struct sb_stream_state *stream = sb_timeline_stream(timeline, call->stream);
    op->descriptor = descriptor;
    op->action = timeline->definitions->apis.items[call->api].action;
    op->place = (struct sb_host_place){call->stack, call->api};
    op->detail = call->detail;
    op->thread = call->thread;
    replace(&stream->tail, op);
    if (!stream->is_busy) {
        uint32_t context = stream_record(timeline, call->stream)->context;
        *SB_APPEND(family_of(timeline, context)->busy_streams) = call->stream;
    }
    stream->is_busy = true;
    if (descriptor) {
        if (!stream->is_active)
            *SB_APPEND(timeline->active_streams) = call->stream;
        stream->is_active = true;
        struct sb_op *previous =
            stream->ops.count ? stream->ops.items[stream->ops.count - 1] : NULL;
        if (previous && previous->brief && !sb_op_is_bounded(previous))
            previous->assumed_brief = true;
        *SB_APPEND(stream->ops) = op;
    }
    return op;
}

struct sb_op *sb_timeline_await_stream(struct sb_timeline *timeline, uint32_t stream,
                                       uint64_t at_ns)
{
    return stream ? create_behind(timeline, stream, at_ns, false) : NULL;
}

struct sb_op *sb_timeline_await_context(struct sb_timeline *timeline, uint32_t context,
                                        uint64_t at_ns)
{
    if (!context)
        return NULL;
    struct sb_op *op = create(timeline, 0, at_ns);
    follow_busy_streams(timeline, op, context, SB_LINK_PLAIN);
    return op;
}

static struct sb_event_state *find_event(const struct sb_timeline *timeline, uint64_t handle)
{
    struct sb_event_state *event = NULL;
    HASH_FIND(hh, timeline->events, &handle, sizeof handle, event);
    return event;
}

static void follow_event(struct sb_timeline *timeline, struct sb_op *op, uint64_t handle)
{
    struct sb_event_state *event = find_event(timeline, handle);
    sb_op_follow(op, event ? event->recorded : NULL, SB_LINK_EVENT);
}

struct sb_op *sb_timeline_await_event(struct sb_timeline *timeline, uint64_t event, uint64_t at_ns)
{
    struct sb_op *op = create(timeline, 0, at_ns);
    follow_event(timeline, op, event);
    return op;
}

void sb_timeline_forget_event(struct sb_timeline *timeline, uint64_t event)
{
    struct sb_event_state *state = find_event(timeline, event);
    if (!state)
        return;
    HASH_DEL(timeline->events, state);
    sb_op_release(state->recorded);
    free(state);
}

void sb_timeline_record_event(struct sb_timeline *timeline, const struct sb_call_record *call)
{
    const struct sb_subject_detail *subject = &call->detail.subject;
    struct sb_op *op = call->stream
                           ? sb_timeline_enqueue(timeline, call, NULL)
                           : sb_timeline_await_context(timeline, subject->context, call->entry_ns);
    if (!op) {
        sb_timeline_forget_event(timeline, subject->handle);
        return;
    }
    op->place = (struct sb_host_place){call->stack, call->api};
    struct sb_event_state *event = find_event(timeline, subject->handle);
    if (!event) {
        event = sb_allocate(sizeof *event);
        event->handle = subject->handle;
        HASH_ADD(hh, timeline->events, handle, sizeof event->handle, event);
    }
    replace(&event->recorded, op);
}

struct sb_op *sb_timeline_wait_for_event(struct sb_timeline *timeline,
                                         const struct sb_call_record *call,
                                         const struct sb_op_descriptor *descriptor)
{
    const struct sb_subject_detail *subject = &call->detail.subject;
    if (call->stream) {
        struct sb_op *op = sb_timeline_enqueue(timeline, call, descriptor);
        follow_event(timeline, op, subject->handle);
        return op;
    }
    if (subject->context) {
        struct sb_context_state *context = context_state(timeline, subject->context);
        struct sb_op *barrier = sb_timeline_await_event(timeline, subject->handle, call->entry_ns);
        sb_op_follow(barrier, context->barrier, SB_LINK_PLAIN);
        replace(&context->barrier, barrier);
    }
    return NULL;
}

void sb_timeline_cancel(struct sb_timeline *timeline, struct sb_op *op)
{
    struct sb_stream_state *stream = sb_timeline_stream(timeline, op->stream);
    size_t position = sb_stream_position(stream, op);
    if (position < stream->ops.count && stream->ops.items[position] == op)
        memmove(stream->ops.items + position, stream->ops.items + position + 1,
                (--stream->ops.count - position) * sizeof(struct sb_op *));
    op->descriptor = NULL;

    /* It never reached the driver, so it joined no other stream. */
    struct sb_op *previous = op->first_edge.op;
    previous = previous && previous->stream == op->stream ? sb_op_hold(previous) : NULL;
    sb_op_drop_edges(op);
    sb_op_follow(op, previous, SB_LINK_PLAIN);
    sb_op_release(previous);
    stream->joined_legacy = 0;
}

static void clear_stream(struct sb_stream_state *stream)
{
    for (size_t i = stream->marked_done; i < stream->marked.count; i++)
        sb_op_release(stream->marked.items[i]);
    free(stream->marked.items);
    stream->marked.items = NULL;
    stream->marked.count = stream->marked.capacity = stream->marked_done = 0;
    replace(&stream->tail, NULL);
}

/* The shim ends a stream only after its last mark, so nothing can wait for it any more. */
void sb_timeline_end_stream(struct sb_timeline *timeline, uint32_t stream)
{
    clear_stream(sb_timeline_stream(timeline, stream));
}

struct sb_op *sb_timeline_find(const struct sb_timeline *timeline, uint64_t call_number)
{
    size_t low = 0;
    for (size_t high = timeline->ops.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (timeline->ops.items[middle]->call_number < call_number)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < timeline->ops.count && timeline->ops.items[low]->call_number == call_number; low++)
        if (timeline->ops.items[low]->descriptor)
            return timeline->ops.items[low];
    return NULL;
}

size_t sb_stream_position(const struct sb_stream_state *stream, const struct sb_op *op)
{
    size_t low = 0;
    for (size_t high = stream->ops.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (stream->ops.items[middle]->sequence < op->sequence)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t sb_stream_first_ending_after(const struct sb_stream_state *stream, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = stream->ops.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (stream->ops.items[middle]->latest_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void sb_timeline_settle_joins(struct sb_timeline *timeline)
{
    SB_EACH (item, timeline->ops) {
        struct sb_op *op = *item;
        if ((op->descriptor && !op->brief) || op->resolved)
            continue;
        struct sb_ready ready = sb_op_ready(op);
        if (op->descriptor) {
            ready.earliest_ns = sb_max(ready.earliest_ns, op->returned_ns);
            bool has_ended = op->assumed_brief && ready.latest_ns != SB_NEVER;
            ready.latest_ns =
                has_ended ? sb_max(ready.latest_ns, op->returned_ns) + BRIEF_NS : SB_NEVER;
        }
        op->earliest_ns = ready.earliest_ns;
        op->latest_ns = sb_min(op->latest_ns, ready.latest_ns);
        op->given_up = !ready.pending;
    }
}

/* Rebuilds the streams' lists from the operations that remain. */
static void relist(struct sb_timeline *timeline)
{
    SB_EACH (id, timeline->active_streams)
        timeline->streams.items[*id].ops.count = 0;
    SB_EACH (op, timeline->ops)
        if ((*op)->descriptor)
            *SB_APPEND(timeline->streams.items[(*op)->stream].ops) = *op;
    size_t kept = 0;
    SB_EACH (id, timeline->active_streams) {
        struct sb_stream_state *stream = &timeline->streams.items[*id];
        stream->is_active = stream->ops.count;
        if (stream->is_active) {
            timeline->active_streams.items[kept++] = *id;
        } else {
            free(stream->ops.items);
            stream->ops.items = NULL;
            stream->ops.capacity = 0;
        }
    }
    timeline->active_streams.count = kept;
}

void sb_timeline_sweep(struct sb_timeline *timeline, bool (*retire)(struct sb_op *, void *),
                       void *data)
{
    /* `retire` may look along a stream's list, so nothing is let go until it has seen them all. */
    SB_LIST(struct sb_op *) retired = {0};
    size_t kept = 0;
    SB_EACH (op, timeline->ops) {
        if (retire(*op, data))
            *SB_APPEND(retired) = *op;
        else
            timeline->ops.items[kept++] = *op;
    }
    timeline->ops.count = kept;
    SB_EACH (op, retired) {
        timeline->activity_count -= (*op)->activities.count;
        sb_op_drop_edges(*op);
        sb_op_release(*op);
    }
    free(retired.items);
    relist(timeline);
}

static bool retire_any(struct sb_op *op, void *data)
{
    (void)op;
    (void)data;
    return true;
}

void sb_timeline_free(struct sb_timeline *timeline)
{
    sb_timeline_sweep(timeline, retire_any, NULL);
    while (timeline->events)
        sb_timeline_forget_event(timeline, timeline->events->handle);
    SB_EACH (stream, timeline->streams)
        clear_stream(stream);
    SB_EACH (context, timeline->contexts) {
        sb_op_release(context->barrier);
        free(context->busy_streams.items);
    }
    free(timeline->ops.items);
    free(timeline->streams.items);
    free(timeline->active_streams.items);
    free(timeline->contexts.items);
}
