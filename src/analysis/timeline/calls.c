#include "analysis/timeline/calls.h"

#include "analysis/input/descriptors.h"
#include "analysis/input/overhead.h"
#include "analysis/timeline/awaited_ends.h"
#include "analysis/timeline/hardware_queues.h"
#include "analysis/timeline/marks.h"
#include "analysis/timeline/polling_loops.h"

#include <stdlib.h>

/* A queue holds about a thousand launches, and fewer if they are large or have timed events between
 * them. It is taken to be full only near the greatest depth that the stream ever reached. */
#define SHALLOWEST_FULL_QUEUE 128

#define LONG_CALL_NS (200 * SB_US)

/* Loading and compiling go on long after any wait would have ended. */
#define LOADING_AFTER_WAIT_NS (5 * SB_MS)

/* A graph's launch that waits for the graph takes about this much of its own. */
#define GRAPH_LAUNCH_NS (8 * SB_US)
/* The driver stages a small upload and returns, so a launch waited for one only if it took this. */
#define LEAST_UPLOAD_WAIT_NS (200 * SB_US)

static struct sb_thread_state *thread_state(struct sb_tracker *tracker, uint32_t thread)
{
    return SB_ITEM_AT(tracker->threads, thread);
}

/* The driver returns at once from copies within the GPU, and from async ones of pinned memory. */
static bool copy_may_wait(const struct sb_tracker *tracker, const struct sb_call *call)
{
    const struct sb_copy_detail *copy = &call->entry.detail.copy;
    bool is_synchronous =
        tracker->input->definitions->apis.items[call->entry.api].flags & SB_API_SYNCHRONOUS;
    enum sb_memory_kind kinds[] = {copy->destination_kind, copy->source_kind};
    for (size_t i = 0; i < (call->action == SB_ACTION_MEMSET ? 1 : 2); i++)
        if (kinds[i] != SB_MEMORY_DEVICE && kinds[i] != SB_MEMORY_ARRAY &&
            (kinds[i] != SB_MEMORY_PINNED || is_synchronous))
            return true;
    return kinds[0] == SB_MEMORY_PINNED && kinds[1] == SB_MEMORY_PINNED;
}

static struct sb_op *await_scope(struct sb_tracker *tracker, const struct sb_call *call,
                                 uint64_t at_ns)
{
    const struct sb_call_record *entry = &call->entry;
    switch (call->scope) {
    case SB_SCOPE_STREAM:
        return sb_timeline_await_stream(&tracker->timeline, entry->stream, at_ns);
    case SB_SCOPE_EVENT:
        return sb_timeline_await_event(&tracker->timeline, entry->detail.subject.handle, at_ns);
    case SB_SCOPE_CONTEXT:
        return sb_timeline_await_context(&tracker->timeline, entry->detail.subject.context, at_ns);
    default:
        return NULL;
    }
}

static void look_at_queue(struct sb_tracker *tracker, struct sb_call *call)
{
    struct sb_stream_state *stream = sb_timeline_stream(&tracker->timeline, call->entry.stream);
    call->queue_depth = stream->marked.count - stream->marked_done;
    if (call->queue_depth >= SHALLOWEST_FULL_QUEUE)
        call->oldest = sb_op_hold(stream->marked.items[stream->marked_done]);
}

static void enqueue(struct sb_tracker *tracker, struct sb_call *call,
                    struct sb_thread_state *thread)
{
    const struct sb_call_record *entry = &call->entry;
    uint32_t context = tracker->input->definitions->streams.items[entry->stream].context;
    if (entry->flags & SB_CALL_FIRST_LAUNCH)
        call->awaited = sb_timeline_await_context(&tracker->timeline, context, entry->entry_ns);
    if (call->action == SB_ACTION_KERNEL && entry->flags & SB_CALL_FIRST_LAUNCH)
        sb_loading_take_use(&tracker->loading, &tracker->timeline, entry, context,
                            entry->detail.launch.name_string, call->awaited);
    call->op = sb_timeline_enqueue(&tracker->timeline, entry,
                                   sb_describe_op(tracker->input, entry, call->forward_stack));
    sb_op_hold(call->op);
    if (call->action == SB_ACTION_KERNEL || call->action == SB_ACTION_GRAPH)
        sb_loading_take_launch(&tracker->loading, context, call->op);
    if (call->action == SB_ACTION_KERNEL)
        sb_count_sharing_streams(&tracker->timeline, call->op);
    call->op->host_before = thread->last_gpu_call;
    call->op->selected =
        sb_filters_select(tracker->input, entry->range, entry->entry_ns, entry->entry_ns);
    call->waits_for_own_op =
        tracker->input->definitions->process.flags & SB_PROCESS_LAUNCH_BLOCKING &&
        (call->action == SB_ACTION_KERNEL || call->action == SB_ACTION_GRAPH);
    bool may_wait_for_graph = call->action == SB_ACTION_GRAPH &&
                              entry->flags & (SB_CALL_PAGEABLE_NODE | SB_CALL_PAGEABLE_SOURCE_NODE);
    if (call->waits_for_own_op || may_wait_for_graph) {
        call->awaited =
            sb_timeline_await_stream(&tracker->timeline, entry->stream, entry->entry_ns);
    } else if (call->scope == SB_SCOPE_STREAM &&
               (!sb_action_moves_bytes(call->action) || copy_may_wait(tracker, call))) {
        call->awaited = call->op;
    }
}

void sb_take_call(struct sb_tracker *tracker, struct sb_ranges *ranges,
                  const struct sb_call_record *record)
{
    struct sb_thread_state *thread = thread_state(tracker, record->thread);
    const struct sb_api_record *api = &tracker->input->definitions->apis.items[record->api];
    struct sb_call *call = &thread->open;
    *call = (struct sb_call){.entry = *record,
                             .action = api->action,
                             .scope = api->scope,
                             .traits = sb_api_traits(tracker->input, record->api),
                             .uncached_stack_ns = sb_uncached_stack_ns(tracker->input, record),
                             .mark_ns = sb_mark_ns(tracker->input)};
    if (record->flags & SB_CALL_BACKWARD) {
        call->forward_stack = record->forward_stack;
        call->entry.range = 0;
    }
    record = &call->entry;
    sb_ranges_place_call(ranges, call);
    thread->is_open = true;
    tracker->timeline.call_count++;
    if (record->flags & SB_CALL_CAPTURED)
        return;

    bool enqueues = sb_action_enqueues(call->action);
    if (record->stream && (enqueues || call->action == SB_ACTION_EVENT_RECORD ||
                           call->action == SB_ACTION_EVENT_WAIT))
        look_at_queue(tracker, call);
    if (record->stream && enqueues)
        enqueue(tracker, call, thread);
    else if (!enqueues)
        call->awaited = await_scope(tracker, call, record->entry_ns);
    sb_op_hold(call->awaited);
    if (call->action == SB_ACTION_LOAD_MODULE)
        sb_loading_take_use(&tracker->loading, &tracker->timeline, record,
                            record->detail.subject.context, record->detail.subject.name_string,
                            call->awaited);
    call->wait = call->awaited ? SB_WAIT_MAY : SB_WAIT_NONE;

    thread->polls |= call->action == SB_ACTION_POLL;
    thread->does_more_than_poll |= enqueues || call->action == SB_ACTION_SYNCHRONIZE;
    if (call->op || call->action == SB_ACTION_SYNCHRONIZE || call->action == SB_ACTION_POLL)
        thread->last_gpu_call = (struct sb_host_place){record->stack, record->api};
}

static void take_event_call(struct sb_tracker *tracker, struct sb_call *call)
{
    const struct sb_call_record *entry = &call->entry;
    if (call->action == SB_ACTION_EVENT_RECORD) {
        sb_timeline_record_event(&tracker->timeline, entry);
    } else if (call->action == SB_ACTION_EVENT_DESTROY) {
        sb_timeline_forget_event(&tracker->timeline, entry->detail.subject.handle);
    } else if (call->action == SB_ACTION_EVENT_WAIT) {
        bool is_external = call->exit.flags & SB_RETURN_MARKED;
        const struct sb_op_descriptor *descriptor =
            is_external ? sb_describe_op(tracker->input, entry, 0) : NULL;
        struct sb_op *op = sb_timeline_wait_for_event(&tracker->timeline, entry, descriptor);
        call->op = is_external ? sb_op_hold(op) : NULL;
    }
}

/* The loop began with one question and ended with another, which is the one that it waited for. */
static void take_last_poll(struct sb_tracker *tracker, struct sb_call *call)
{
    const struct sb_poll_detail *poll = &call->exit.detail.poll;
    struct sb_call_record *entry = &call->entry;
    if ((!poll->event && !poll->stream) ||
        (poll->event == entry->detail.subject.handle && poll->stream == entry->stream))
        return;
    entry->stream = poll->stream;
    entry->detail.subject.handle = poll->event;
    call->scope = poll->stream ? SB_SCOPE_STREAM : SB_SCOPE_EVENT;
    sb_op_release(call->awaited);
    call->awaited = sb_op_hold(await_scope(tracker, call, entry->entry_ns));
}

/* Such a launch returns once the graph has made its last copy of pageable memory. */
static bool waited_for_graph(const struct sb_call *call)
{
    return call->action == SB_ACTION_GRAPH && call->awaited && !call->waits_for_own_op &&
           call->exit.result == SB_RESULT_SUCCESS &&
           (call->entry.flags & SB_CALL_PAGEABLE_NODE || sb_call_ns(call) >= LEAST_UPLOAD_WAIT_NS);
}

static void finish_op(struct sb_tracker *tracker, struct sb_call *call)
{
    struct sb_op *op = call->op;
    uint64_t return_ns = call->exit.return_ns;
    op->returned_ns = return_ns;
    op->startup_before_ns = tracker->startup_ns;
    if (call->exit.result != SB_RESULT_SUCCESS) {
        sb_timeline_cancel(&tracker->timeline, op);
        return;
    }
    op->ambiguous = call->exit.flags & SB_RETURN_OVERLAPPED;
    op->brief = call->exit.flags & SB_RETURN_BRIEF;
    op->finished_in_call = call->exit.flags & SB_RETURN_FINISHED;
    /* A copy that can block runs while its call lasts; other work starts as the call ends. */
    if (call->awaited != op && !call->waits_for_own_op && !op->finished_in_call)
        op->from_ns = return_ns;
    if (waited_for_graph(call)) {
        op->from_ns = sb_min(op->entered_ns + GRAPH_LAUNCH_NS, return_ns);
        op->earliest_ns = return_ns;
    }
    if (op->finished_in_call || call->waits_for_own_op) {
        op->latest_ns = sb_min(op->latest_ns, return_ns);
        sb_op_bound_predecessors(op, return_ns);
    }
    if (op->finished_in_call) {
        sb_op_release(call->awaited);
        call->awaited = sb_op_hold(op);
        op->earliest_ns = op->latest_ns;
    }
    op->unmarked = call->exit.flags & SB_RETURN_UNMARKED;
    if (call->exit.flags & SB_RETURN_MARKED || op->unmarked)
        sb_await_mark(&tracker->timeline, op);
}

static enum sb_wait wait_of(const struct sb_call *call)
{
    bool asks = call->action == SB_ACTION_SYNCHRONIZE || call->action == SB_ACTION_POLL;
    if (!call->awaited)
        return SB_WAIT_NONE;
    if (call->action == SB_ACTION_POLL && call->exit.result == SB_RESULT_NOT_READY)
        return sb_call_is_loop(call) ? SB_WAIT_UNENDED : SB_WAIT_NONE;
    if (call->action == SB_ACTION_GRAPH && !call->waits_for_own_op)
        return waited_for_graph(call) ? SB_WAIT_UNENDED : SB_WAIT_NONE;
    /* Someone else may have recorded a shared event since we saw it recorded. */
    if (call->exit.result != SB_RESULT_SUCCESS || call->entry.flags & SB_CALL_SHARED_EVENT)
        return SB_WAIT_MAY;
    bool surely = asks || call->waits_for_own_op ||
                  call->exit.flags & (SB_RETURN_FINISHED | SB_RETURN_CONTEXT_ENDED);
    return surely ? SB_WAIT_SURE : SB_WAIT_MAY;
}

void sb_take_return(struct sb_tracker *tracker, struct sb_ranges *ranges,
                    const struct sb_return_record *record)
{
    struct sb_thread_state *thread = thread_state(tracker, record->thread);
    struct sb_call *call = SB_APPEND(tracker->window);
    *call = thread->open;
    call->exit = *record;
    call->previous = thread->last_returned;
    thread->last_returned = tracker->blamed_count + tracker->window.count;
    thread->is_open = false;

    sb_ranges_take_return(ranges, call);
    if (sb_call_is_startup(call))
        tracker->startup_ns += sb_call_ns(call);
    if (record->result == SB_RESULT_SUCCESS && !(call->entry.flags & SB_CALL_CAPTURED))
        take_event_call(tracker, call);
    if (call->action == SB_ACTION_POLL) {
        take_last_poll(tracker, call);
        sb_join_loop(tracker, call);
        sb_count_poll(tracker, call);
    }
    if (call->op)
        finish_op(tracker, call);
    call->wait = wait_of(call);
    if (call->wait == SB_WAIT_SURE)
        sb_op_bound_predecessors(call->awaited, record->return_ns);
    if (sb_call_ns(call) >= LONG_CALL_NS && call->action != SB_ACTION_POLL)
        *SB_APPEND(tracker->long_calls) = (struct sb_long_call){
            .thread = record->thread,
            .what = sb_call_as_holder(call),
            .entry_ns = call->entry.entry_ns,
            .return_ns = record->return_ns,
        };
}

void sb_take_activity(struct sb_tracker *tracker, const struct sb_activity_record *record)
{
    if (record->kind == SB_ACTIVITY_MIGRATE_TO_HOST) {
        tracker->input->process->migrated_to_host_bytes += record->detail.bytes;
        return;
    }
    if (record->kind == SB_ACTIVITY_MIGRATE_TO_GPU) {
        tracker->input->process->migrated_to_gpu_bytes += record->detail.bytes;
        *SB_APPEND(tracker->migrations) = (struct sb_interval){record->start_ns, record->end_ns};
        return;
    }
    struct sb_op *op = sb_timeline_find(&tracker->timeline, record->call);
    if (!op || op->resolved || record->kind > SB_ACTIVITY_MEMSET)
        return;
    bool is_node = op->action == SB_ACTION_GRAPH;
    if (!is_node && op->activities.count) {
        /* The driver may make one copy in several pieces. */
        struct sb_activity *activity = op->activities.items;
        activity->start_ns = sb_min(activity->start_ns, record->start_ns);
        activity->end_ns = sb_max(activity->end_ns, record->end_ns);
        return;
    }
    struct sb_activity *activity = SB_APPEND(op->activities);
    *activity = (struct sb_activity){
        .start_ns = record->start_ns,
        .end_ns = record->end_ns,
        .descriptor =
            is_node ? sb_describe_node(tracker->input, op->descriptor, record) : op->descriptor,
        .node = record->node,
    };
    op->has_unpaired_nodes = is_node && op->descriptor->graph;
    if (record->kind == SB_ACTIVITY_KERNEL)
        activity->geometry = record->detail.launch.geometry;
    tracker->timeline.activity_count++;
}

void sb_learn_from_call(struct sb_tracker *tracker, const struct sb_call *call)
{
    bool had_nothing_to_await =
        !call->awaited || sb_op_ready(call->awaited).latest_ns <= call->entry.entry_ns;
    bool is_plain = !(call->entry.flags & (SB_CALL_FIRST_LAUNCH | SB_CALL_SHARED_EVENT)) &&
                    call->exit.result == SB_RESULT_SUCCESS && !sb_call_is_loop(call);
    if (had_nothing_to_await && is_plain && !call->oldest)
        sb_learn_call_cost(&tracker->baselines, &call->entry, call->action, sb_call_ns(call));
}

static bool did_wait(const struct sb_call *call)
{
    struct sb_ready ready = sb_op_ready(call->awaited);
    uint64_t return_ns = call->exit.return_ns;
    if (ready.pending || ready.earliest_ns > return_ns || ready.latest_ns <= call->entry.entry_ns)
        return false;
    /* Work that merely ended during a long load was not waited for. */
    uint64_t after_ns = sb_minus_or_zero(return_ns, ready.latest_ns);
    return !sb_call_is_startup(call) || after_ns < LOADING_AFTER_WAIT_NS ||
           after_ns < sb_call_ns(call) / 2;
}

static bool queue_was_full(struct sb_tracker *tracker, const struct sb_call *call)
{
    if (!call->oldest || sb_call_ns(call) <= call->baseline_ns + call->baseline_ns / 2)
        return false;
    const struct sb_stream_state *stream =
        sb_timeline_stream(&tracker->timeline, call->entry.stream);
    /* Marks also pile up between two slow polls. In a queue that is truly deep, the work well ahead
     * of this call was still seen pending after the call began. */
    size_t ahead =
        sb_stream_position(stream, call->oldest) + call->queue_depth - SHALLOWEST_FULL_QUEUE;
    const struct sb_op *op = ahead < stream->ops.count ? stream->ops.items[ahead] : NULL;
    return call->queue_depth >= stream->deepest - stream->deepest / 3 && op &&
           (!sb_op_is_bounded(op) || op->earliest_ns > call->entry.entry_ns);
}

void sb_judge_call(struct sb_tracker *tracker, struct sb_call *call)
{
    call->baseline_ns = sb_baseline_cost(&tracker->baselines, &call->entry, call->action);
    uint64_t ns = sb_call_ns(call);
    bool outlasted = ns > call->baseline_ns + call->baseline_ns / 4;
    if (call->wait == SB_WAIT_MAY) {
        bool waited = outlasted && ns > call->baseline_ns + 5 * SB_US && did_wait(call);
        call->wait = waited ? SB_WAIT_SURE : SB_WAIT_NONE;
        if (waited)
            sb_op_bound_predecessors(call->awaited, call->exit.return_ns);
    }
    /* A loop that sleeps between its questions returns at no fixed time after the work's end. */
    if (call->wait == SB_WAIT_SURE)
        sb_suggest_ends(&tracker->baselines, call, outlasted && call->action != SB_ACTION_POLL);
    if (call->wait == SB_WAIT_NONE && queue_was_full(tracker, call))
        call->wait = SB_WAIT_QUEUE;
}

void sb_call_release(struct sb_call *call)
{
    sb_op_release(call->op);
    sb_op_release(call->awaited);
    sb_op_release(call->oldest);
}

void sb_tracker_free(struct sb_tracker *tracker)
{
    sb_loading_free(&tracker->loading);
    sb_timeline_free(&tracker->timeline);
    sb_baselines_free(&tracker->baselines);
    free(tracker->threads.items);
    free(tracker->window.items);
    free(tracker->long_calls.items);
    free(tracker->migrations.items);
}
