#include "analysis/blame/blame.h"

#include "analysis/blame/contention.h"
#include "analysis/blame/copy_time.h"
#include "analysis/blame/critical_path.h"
#include "analysis/timeline/hardware_queues.h"

#include <inttypes.h>
#include <stdlib.h>

/* A node may begin this much before the one that it depends on has quite ended. */
#define NODE_OVERLAP_NS (2 * SB_US)

/* The last link on the path that a reader would not take for granted. */
struct reason {
    struct sb_edge edge;
    const struct sb_op *from;
    const char *text; /* worked out when a share first needs it */
};

struct walk {
    struct sb_observing *observing;
    struct sb_tracker *tracker;
    const struct sb_call *call;
    struct sb_blamed *blamed;
    struct reason reason;
    uint64_t total_ns;
};

static const char *words_for(struct sb_tracker *tracker, const struct reason *reason)
{
    struct sb_input *input = tracker->input;
    const struct sb_op *to = reason->edge.op;
    if (reason->edge.link == SB_LINK_EVENT)
        return sb_intern_format(&input->result->strings, "through the event recorded at %s",
                                sb_name_site(input, sb_name_origin(input, to->place.stack).site));
    if (reason->edge.link == SB_LINK_LOAD)
        return sb_intern_format(&input->result->strings,
                                "a kernel that was loaded at %s, on first use, made later "
                                "launches wait for all earlier work",
                                sb_name_site(input, sb_name_origin(input, to->place.stack).site));
    const struct sb_stream_record *streams = tracker->input->definitions->streams.items;
    uint32_t other =
        streams[to->stream].kind == SB_STREAM_LEGACY ? reason->from->stream : to->stream;
    return sb_intern_format(&input->result->strings, "the legacy stream joins stream %" PRIu64,
                            streams[other].driver_id);
}

static const char *why_of_call(struct sb_tracker *tracker, const struct sb_call *call)
{
    struct sb_string_pool *strings = &tracker->input->result->strings;
    const char *name = sb_name_call(tracker->input, call->entry.api, call->entry.stack);
    bool is_async_copy =
        call->action == SB_ACTION_COPY &&
        !(tracker->input->definitions->apis.items[call->entry.api].flags & SB_API_SYNCHRONOUS);
    if (call->wait == SB_WAIT_QUEUE)
        return sb_intern(strings, "the launch queue was full");
    if (call->waits_for_own_op)
        return sb_intern(strings, "CUDA_LAUNCH_BLOCKING makes each launch wait");
    if (call->action == SB_ACTION_GRAPH)
        return sb_intern(strings,
                         "a graph that copies pageable memory holds its launch until then");
    if (call->entry.flags & SB_CALL_FIRST_LAUNCH)
        return sb_intern(strings,
                         "a kernel's first launch loads it, and waits for the whole device");
    if (call->action == SB_ACTION_LOAD_MODULE &&
        sb_name_origin(tracker->input, call->entry.stack).runtime_call)
        return sb_intern_format(strings, "%s loads a module, which waits for the whole device",
                                name);
    if (call->scope == SB_SCOPE_CONTEXT && call->action != SB_ACTION_SYNCHRONIZE)
        return sb_intern_format(strings, "%s waits for the whole device", name);
    if (is_async_copy && (call->entry.detail.copy.source_kind == SB_MEMORY_PAGEABLE ||
                          call->entry.detail.copy.destination_kind == SB_MEMORY_PAGEABLE))
        return sb_intern(strings, "an async copy of pageable memory waits for its stream");
    return NULL;
}

static const char *why(struct walk *walk)
{
    struct reason *reason = &walk->reason;
    if (!reason->text)
        reason->text = reason->edge.op ? words_for(walk->tracker, reason)
                                       : why_of_call(walk->tracker, walk->call);
    return reason->text;
}

/* The migrations are sorted and do not overlap. */
static uint64_t migration_within(const struct sb_tracker *tracker, uint64_t from_ns, uint64_t to_ns)
{
    const struct sb_interval *all = tracker->migrations.items;
    size_t low = 0;
    for (size_t high = tracker->migrations.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].end_ns <= from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t ns = 0;
    for (; low < tracker->migrations.count && all[low].start_ns < to_ns; low++)
        ns += sb_overlap(from_ns, to_ns, all[low].start_ns, all[low].end_ns);
    return ns;
}

/* A long operation that ended in one poll with short ones is still known closely. */
static bool is_estimate(const struct sb_op *op, uint64_t share_ns)
{
    uint64_t doubt_ns = sb_minus_or_zero(op->latest_ns, sb_op_seen_pending_ns(op));
    return op->estimated && doubt_ns > share_ns / 20;
}

static void add_share(struct walk *walk, const struct sb_op *op, const struct sb_activity *activity,
                      uint64_t from_ns, uint64_t to_ns)
{
    if (to_ns <= from_ns)
        return;
    const struct sb_op_descriptor *descriptor = activity ? activity->descriptor : op->descriptor;
    uint64_t started_ns =
        activity ? activity->start_ns : sb_likely_queued_until_ns(&walk->tracker->baselines, op);
    uint64_t queued_ns = sb_overlap(from_ns, to_ns, 0, started_ns);
    struct sb_part *part = SB_APPEND(walk->blamed->parts);
    *part = (struct sb_part){
        .key = descriptor->key,
        .ns = to_ns - from_ns,
        .descriptor = descriptor,
        .why = why(walk),
        .estimated = is_estimate(op, to_ns - from_ns) || (queued_ns && !activity),
        .ambiguous = op->ambiguous,
        .in_graph = descriptor != op->descriptor,
        .has_geometry = descriptor->key.kind == SB_CAUSE_KERNEL && !descriptor->last,
        .queued_ns = queued_ns,
        .sharing_streams = op->sharing_streams,
        .placement =
            sb_placement_of(walk->tracker, op, activity, (struct sb_interval){from_ns, to_ns}),
    };
    if (part->has_geometry) {
        part->geometry = part->in_graph ? activity->geometry : op->detail.launch.geometry;
        part->migration_ns = migration_within(walk->tracker, from_ns, to_ns);
    }
    if (sb_action_moves_bytes(op->action))
        part->copy = sb_copy_of(walk->tracker, op);
    walk->total_ns += part->ns;
    sb_observe_share(walk->observing, walk->call, walk->blamed, op, activity, from_ns);
    if (part->has_geometry || descriptor->key.kind == SB_CAUSE_GRAPH)
        sb_list_contenders(walk->tracker, op, from_ns, to_ns, walk->blamed);
}

static int by_end(const void *left, const void *right)
{
    return sb_order(((const struct sb_activity *)left)->end_ns,
                    ((const struct sb_activity *)right)->end_ns);
}

/* CUPTI does not tell a graph's edges, so a node is taken to have waited for the last one that
 * ended before it began. Time that no node accounts for stays the graph's. */
static void split_graph(struct walk *walk, struct sb_op *op, uint64_t from_ns, uint64_t to_ns)
{
    SB_SORT(op->activities, by_end);
    const struct sb_activity *activities = op->activities.items;
    size_t node = op->activities.count - 1;
    uint64_t until_ns = sb_clamp(activities[node].end_ns, from_ns, to_ns);
    add_share(walk, op, NULL, until_ns, to_ns);
    while (until_ns > from_ns) {
        uint64_t length_ns = activities[node].end_ns - activities[node].start_ns;
        uint64_t began_ns = activities[node].start_ns + sb_min(NODE_OVERLAP_NS, length_ns / 2);
        size_t before = node;
        while (before && activities[before - 1].end_ns > began_ns)
            before--;
        uint64_t since_ns =
            before ? sb_clamp(activities[before - 1].end_ns, from_ns, until_ns) : from_ns;
        add_share(walk, op, &activities[node], since_ns, until_ns);
        until_ns = since_ns;
        node = before - 1;
    }
}

static void follow(struct walk *walk, const struct sb_op *from, struct sb_edge edge)
{
    if (edge.op && edge.link != SB_LINK_PLAIN)
        walk->reason = (struct reason){edge, from, NULL};
}

static void walk_back(struct walk *walk, struct sb_op *op, uint64_t until_ns)
{
    struct sb_tracker *tracker = walk->tracker;
    uint64_t entry_ns = walk->call->entry.entry_ns;
    while (op && sb_min(sb_end_of(op), until_ns) > entry_ns) {
        struct sb_edge before =
            sb_last_predecessor(&tracker->timeline, &tracker->baselines, op, op->latest_ns);
        until_ns = sb_min(until_ns, sb_end_of(op));
        if (op->descriptor) {
            uint64_t from_ns = sb_max(sb_max(entry_ns, op->from_ns), sb_end_of(before.op));
            if (op->action == SB_ACTION_GRAPH && op->activities.count && from_ns < until_ns)
                split_graph(walk, op, from_ns, until_ns);
            else
                add_share(walk, op, op->activities.count == 1 ? op->activities.items : NULL,
                          from_ns, until_ns);
        }
        follow(walk, op, before);
        op = before.op;
    }
}

/* The queue has room once its oldest operation ends, but the driver may wait for a few more. Of
 * those that can have ended during the call, it is the last. */
static struct sb_op *made_room(struct sb_tracker *tracker, const struct sb_call *call)
{
    struct sb_stream_state *stream = sb_timeline_stream(&tracker->timeline, call->entry.stream);
    uint64_t return_ns = call->exit.return_ns;
    struct sb_op *last = NULL;
    for (size_t i = sb_stream_position(stream, call->oldest); i < stream->ops.count; i++) {
        struct sb_op *op = stream->ops.items[i];
        if (op == call->op || !sb_op_is_bounded(op) || op->earliest_ns > return_ns)
            break;
        sb_resolve(&tracker->timeline, &tracker->baselines, op);
        last = op;
        if (op->end_ns + call->baseline_ns >= return_ns)
            break;
    }
    return last;
}

uint64_t sb_blame_wait(struct sb_tracker *tracker, struct sb_observing *observing,
                       const struct sb_call *call, struct sb_blamed *blamed)
{
    struct walk walk = {.tracker = tracker, .observing = observing, .call = call, .blamed = blamed};
    uint64_t return_ns = call->exit.return_ns;
    if (call->wait == SB_WAIT_QUEUE) {
        struct sb_op *op = made_room(tracker, call);
        bool is_late = op && op->end_ns > return_ns;
        walk_back(&walk, op, is_late ? sb_minus_or_zero(return_ns, call->baseline_ns) : return_ns);
    } else if (call->wait != SB_WAIT_NONE) {
        uint64_t limit_ns = call->wait == SB_WAIT_UNENDED ? SB_NEVER : return_ns;
        struct sb_edge last =
            sb_last_predecessor(&tracker->timeline, &tracker->baselines, call->awaited, limit_ns);
        follow(&walk, call->awaited, last);
        walk_back(&walk, last.op, return_ns);
    }
    return walk.total_ns;
}

const struct sb_op *sb_running_for(struct sb_tracker *tracker, const struct sb_call *call)
{
    struct sb_op *op = call->awaited ? call->awaited : call->oldest ? call->op : NULL;
    const struct sb_op *running = NULL;
    while (op) {
        op = sb_last_predecessor(&tracker->timeline, &tracker->baselines, op, SB_NEVER).op;
        if (op && op->resolved)
            break;
        if (op && op->descriptor)
            running = op;
    }
    return running;
}
