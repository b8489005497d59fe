/* The timeline's edges will not do here: it leaves out work that had ended, which in another
 * scenario may still be running. */
#include "analysis/findings/replay/clocks.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct sb_event_clock {
    uint64_t handle;
    struct sb_clock done;
    UT_hash_handle hh;
};

static const struct sb_clock long_ago;

static void set(const struct sb_clocks *clocks, struct sb_clock *clock, const struct sb_clock *to)
{
    memcpy(clock->ns, to->ns, clocks->scenarios * sizeof *clock->ns);
}

static void follow(const struct sb_clocks *clocks, struct sb_clock *clock,
                   const struct sb_clock *other)
{
    for (size_t scenario = 0; scenario < clocks->scenarios; scenario++)
        for (size_t reading = 0; reading < SB_READINGS; reading++)
            clock->ns[scenario][reading] =
                sb_max(clock->ns[scenario][reading], other->ns[scenario][reading]);
}

struct sb_stream_clock *sb_stream_clock(struct sb_clocks *clocks, uint32_t stream)
{
    while (clocks->streams.count <= stream)
        (void)SB_APPEND(clocks->streams);
    if (!clocks->streams.items[stream])
        clocks->streams.items[stream] = sb_allocate(sizeof(struct sb_stream_clock));
    return clocks->streams.items[stream];
}

static struct sb_context_clock *context_clock(struct sb_clocks *clocks, uint32_t context)
{
    while (clocks->contexts.count <= context)
        (void)SB_APPEND(clocks->contexts);
    if (!clocks->contexts.items[context])
        clocks->contexts.items[context] = sb_allocate(sizeof(struct sb_context_clock));
    return clocks->contexts.items[context];
}

static struct sb_event_clock *find_event(const struct sb_clocks *clocks, uint64_t handle)
{
    struct sb_event_clock *event = NULL;
    HASH_FIND(hh, clocks->events, &handle, sizeof handle, event);
    return event;
}

static const struct sb_clock *event_done(const struct sb_clocks *clocks, uint64_t handle)
{
    const struct sb_event_clock *event = find_event(clocks, handle);
    return event ? &event->done : &long_ago;
}

static void forget_event(struct sb_clocks *clocks, uint64_t handle)
{
    struct sb_event_clock *event = find_event(clocks, handle);
    if (event)
        HASH_DEL(clocks->events, event);
    free(event);
}

/* Work in a blocking stream waits for the legacy stream, but a wait for that stream does not. */
static void stream_ready(struct sb_clocks *clocks, uint32_t stream, bool enqueues,
                         struct sb_clock *ready)
{
    const struct sb_stream_record *record = &clocks->definitions->streams.items[stream];
    const struct sb_context_clock *context = context_clock(clocks, record->context);
    bool is_legacy = record->kind == SB_STREAM_LEGACY;
    set(clocks, ready, is_legacy ? &context->blocking : &sb_stream_clock(clocks, stream)->done);
    if (enqueues && !is_legacy && record->kind != SB_STREAM_NON_BLOCKING)
        follow(clocks, ready, &context->legacy);
    if (enqueues && context->barrier.ns[SB_RECORDED_SCENARIO][SB_END_TIMES_LATE])
        follow(clocks, ready, &context->barrier);
}

void sb_clocks_ready(struct sb_clocks *clocks, const struct sb_call *call, struct sb_clock *ready)
{
    const struct sb_call_record *entry = &call->entry;
    bool enqueues = sb_action_enqueues(call->action) || call->action == SB_ACTION_EVENT_RECORD ||
                    call->action == SB_ACTION_EVENT_WAIT;
    if (entry->stream && (enqueues || call->scope == SB_SCOPE_STREAM))
        stream_ready(clocks, entry->stream, enqueues, ready);
    else if (call->scope == SB_SCOPE_EVENT)
        set(clocks, ready, event_done(clocks, entry->detail.subject.handle));
    else if (call->action == SB_ACTION_EVENT_RECORD ||
             (call->scope == SB_SCOPE_CONTEXT && !enqueues))
        set(clocks, ready, &context_clock(clocks, entry->detail.subject.context)->all);
    else
        set(clocks, ready, &long_ago);
}

void sb_clocks_extend(struct sb_clocks *clocks, uint32_t context, const struct sb_clock *done)
{
    uint32_t parent = clocks->definitions->contexts.items[context].parent;
    follow(clocks, &context_clock(clocks, context)->all, done);
    if (parent)
        follow(clocks, &context_clock(clocks, parent)->all, done);
}

void sb_clocks_advance(struct sb_clocks *clocks, uint32_t stream, const struct sb_clock *done)
{
    const struct sb_stream_record *record = &clocks->definitions->streams.items[stream];
    struct sb_context_clock *context = context_clock(clocks, record->context);
    set(clocks, &sb_stream_clock(clocks, stream)->done, done);
    sb_clocks_extend(clocks, record->context, done);
    if (record->kind != SB_STREAM_NON_BLOCKING)
        follow(clocks, &context->blocking, done);
    if (record->kind == SB_STREAM_LEGACY)
        set(clocks, &context->legacy, done);
}

static struct sb_clock *event_to_record(struct sb_clocks *clocks, uint64_t handle)
{
    struct sb_event_clock *event = find_event(clocks, handle);
    if (!event) {
        event = sb_allocate(sizeof *event);
        event->handle = handle;
        HASH_ADD(hh, clocks->events, handle, sizeof event->handle, event);
    }
    return &event->done;
}

void sb_clocks_take_event_call(struct sb_clocks *clocks, const struct sb_call *call)
{
    const struct sb_subject_detail *subject = &call->entry.detail.subject;
    uint32_t stream = call->entry.stream;
    if (call->action == SB_ACTION_EVENT_DESTROY) {
        forget_event(clocks, subject->handle);
    } else if (call->action == SB_ACTION_EVENT_RECORD) {
        struct sb_clock *done = event_to_record(clocks, subject->handle);
        sb_clocks_ready(clocks, call, done);
        if (stream)
            sb_clocks_advance(clocks, stream, done);
    } else if (call->action == SB_ACTION_EVENT_WAIT && stream) {
        struct sb_clock done;
        stream_ready(clocks, stream, true, &done);
        follow(clocks, &done, event_done(clocks, subject->handle));
        sb_clocks_advance(clocks, stream, &done);
    } else if (call->action == SB_ACTION_EVENT_WAIT) {
        follow(clocks, &context_clock(clocks, subject->context)->barrier,
               event_done(clocks, subject->handle));
    }
}

/* Each stride's first operation waits for the end of one that is about a thousand older, which
 * takes a sixty-fourth of the memory that every operation's end would. */
const struct sb_clock *sb_clocks_queue_room(struct sb_clocks *clocks, uint32_t stream)
{
    struct sb_stream_clock *clock = sb_stream_clock(clocks, stream);
    if (++clock->operations % SB_QUEUE_STRIDE)
        return NULL;
    size_t length = SB_QUEUE_STRIDES + 1;
    size_t stride = clock->operations / SB_QUEUE_STRIDE;
    if (!clock->strides)
        clock->strides = sb_allocate(length * sizeof *clock->strides);
    set(clocks, &clock->strides[stride % length], &clock->done);
    return &clock->strides[(stride + 1) % length];
}

void sb_clocks_finish(const struct sb_clocks *clocks, struct sb_clock *done)
{
    *done = long_ago;
    SB_EACH (context, clocks->contexts)
        if (*context)
            follow(clocks, done, &(*context)->all);
}

void sb_clock_restart_scenario(struct sb_clock *clock, size_t scenario)
{
    size_t from = scenario == SB_NATIVE_SCENARIO ? SB_RECORDED_SCENARIO : SB_NATIVE_SCENARIO;
    memcpy(clock->ns[scenario], clock->ns[from], sizeof *clock->ns);
}

void sb_clocks_restart_scenario(struct sb_clocks *clocks, size_t scenario)
{
    clocks->scenarios = sb_max(clocks->scenarios, scenario + 1);
    SB_EACH (stream, clocks->streams) {
        if (!*stream)
            continue;
        sb_clock_restart_scenario(&(*stream)->done, scenario);
        for (size_t i = 0; (*stream)->strides && i <= SB_QUEUE_STRIDES; i++)
            sb_clock_restart_scenario(&(*stream)->strides[i], scenario);
    }
    SB_EACH (context, clocks->contexts) {
        if (!*context)
            continue;
        sb_clock_restart_scenario(&(*context)->all, scenario);
        sb_clock_restart_scenario(&(*context)->blocking, scenario);
        sb_clock_restart_scenario(&(*context)->legacy, scenario);
        sb_clock_restart_scenario(&(*context)->barrier, scenario);
    }
    for (struct sb_event_clock *event = clocks->events; event; event = event->hh.next)
        sb_clock_restart_scenario(&event->done, scenario);
}

static void forget_stream(struct sb_clocks *clocks, size_t stream)
{
    if (stream >= clocks->streams.count || !clocks->streams.items[stream])
        return;
    free(clocks->streams.items[stream]->strides);
    free(clocks->streams.items[stream]);
    clocks->streams.items[stream] = NULL;
}

void sb_clocks_forget_streams(struct sb_clocks *clocks, uint64_t before_ns)
{
    size_t kept = 0;
    SB_EACH (ended, clocks->ended) {
        if (ended->at_ns < before_ns)
            forget_stream(clocks, ended->stream);
        else
            clocks->ended.items[kept++] = *ended;
    }
    clocks->ended.count = kept;
}

void sb_clocks_free(struct sb_clocks *clocks)
{
    for (size_t stream = 0; stream < clocks->streams.count; stream++)
        forget_stream(clocks, stream);
    SB_EACH (context, clocks->contexts)
        free(*context);
    while (clocks->events)
        forget_event(clocks, clocks->events->handle);
    free((void *)clocks->streams.items);
    free((void *)clocks->contexts.items);
    free(clocks->ended.items);
}
