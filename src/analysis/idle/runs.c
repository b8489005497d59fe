#include "analysis/idle/runs.h"

#include "analysis/kernels/crowding.h"

#include <stdlib.h>

#define SHORTEST_RUN_NS 1000

#define LONGEST_BOOKKEEPING_NS SB_MS

/* The part of a blocking copy in which nothing moves. */
#define COPY_SETUP_NS (10 * SB_US)
#define SLOWEST_BYTES_PER_NS 1

/* The most that a launch which waits for its own work adds to that work's time. */
#define BLOCKING_LAUNCH_NS (20 * SB_US)

/* A graph that CUPTI shows nothing of for this long has nodes that it does not trace: conditional
 * nodes and host functions. */
#define UNTRACED_NS SB_MS

static size_t first_new(const struct sb_work_runs *runs, const struct sb_timeline *timeline)
{
    size_t low = 0;
    for (size_t high = timeline->ops.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (timeline->ops.items[middle]->sequence <= runs->last_sequence)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Work with no mark behind it is never seen to end, which does not show that it runs. */
static bool is_pending(struct sb_timeline *timeline, const struct sb_op *op)
{
    if (sb_op_is_bounded(op) || op->given_up || op->activities.count)
        return false;
    const struct sb_stream_state *stream = sb_timeline_stream(timeline, op->stream);
    return !op->returned_ns || stream->marked_done < stream->marked.count;
}

static struct sb_interval traced(const struct sb_op *op)
{
    struct sb_interval all = {SB_NEVER, 0};
    SB_EACH (activity, op->activities) {
        all.start_ns = sb_min(all.start_ns, activity->start_ns);
        all.end_ns = sb_max(all.end_ns, activity->end_ns);
    }
    return all;
}

static uint64_t known_end_ns(struct sb_timeline *timeline, const struct sb_op *op,
                             uint64_t until_ns)
{
    if (!op->descriptor)
        return 0;
    if (op->activities.count) {
        uint64_t end_ns = sb_max(traced(op).end_ns, 1);
        bool ends_untraced = op->action == SB_ACTION_GRAPH && !op->ambiguous &&
                             op->earliest_ns > end_ns + UNTRACED_NS;
        return ends_untraced ? op->earliest_ns : end_ns;
    }
    if (is_pending(timeline, op))
        return sb_max(sb_max(until_ns, op->from_ns), 1);
    return op->finished_in_call ? sb_max(op->latest_ns, 1) : 0;
}

static uint64_t longest_copy_ns(const struct sb_op *op)
{
    return SHORTEST_RUN_NS + sb_min(op->detail.copy.bytes, SB_MAX_TIME_NS) / SLOWEST_BYTES_PER_NS;
}

/* Since when the GPU has had this work, even if it was queued behind other work. */
static uint64_t start_of(struct sb_timeline *timeline, const struct sb_op *op)
{
    uint64_t could_start_ns = sb_max(op->from_ns, sb_ready_to_work_ns(op));
    bool moves_bytes = sb_action_moves_bytes(op->action);
    if (op->activities.count) {
        uint64_t start_ns = traced(op).start_ns;
        bool starts_untraced =
            op->action == SB_ACTION_GRAPH && start_ns > could_start_ns + UNTRACED_NS;
        return starts_untraced ? could_start_ns : start_ns;
    }
    if (is_pending(timeline, op))
        return op->from_ns;
    if (op->finished_in_call) {
        uint64_t start_ns = sb_min(could_start_ns + COPY_SETUP_NS,
                                   sb_minus_or_zero(op->latest_ns, SHORTEST_RUN_NS));
        return sb_max(start_ns,
                      moves_bytes ? sb_minus_or_zero(op->latest_ns, longest_copy_ns(op)) : 0);
    }
    bool runs_in_call = op->from_ns < op->returned_ns && moves_bytes;
    return runs_in_call ? sb_min(op->from_ns + COPY_SETUP_NS, op->returned_ns) : op->from_ns;
}

/* For what the estimates leave out: a copy that runs while its call lasts, and unfinished work. */
static void complete_own_time(struct sb_timeline *timeline, struct sb_op *op, uint64_t start_ns)
{
    bool is_unfinished = is_pending(timeline, op);
    if (op->activities.count || !(is_unfinished || op->from_ns < op->returned_ns))
        return;
    start_ns = sb_max(start_ns, sb_ready_to_work_ns(op));
    uint64_t ns = sb_minus_or_zero(op->worked_until_ns, start_ns);
    op->own.start_ns = start_ns;
    op->own.ns = ns;
    op->own.has_begun = !is_unfinished || ns;
    op->own.doubt_ns += is_unfinished ? ns : sb_min(ns, BLOCKING_LAUNCH_NS);
}

/* JAX follows each operation with a host function that only notes its end. */
static bool is_bookkeeping(struct sb_timeline *timeline, const struct sb_op *op)
{
    return op->action == SB_ACTION_CALLBACK && !is_pending(timeline, op) &&
           op->worked_until_ns <
               sb_max(op->from_ns, sb_ready_to_work_ns(op)) + LONGEST_BOOKKEEPING_NS;
}

static void add_run(struct sb_work_runs *runs, struct sb_timeline *timeline, struct sb_op *op)
{
    if (!op->descriptor)
        return;
    uint64_t start_ns = start_of(timeline, op);
    complete_own_time(timeline, op, start_ns);
    if (is_bookkeeping(timeline, op))
        return;
    *SB_APPEND(runs->found) =
        (struct sb_work_run){.start_ns = start_ns,
                             .end_ns = op->worked_until_ns,
                             .enqueued_ns = op->returned_ns ? op->returned_ns : SB_NEVER,
                             .thread = op->thread,
                             .stack = op->place.stack};
    if (is_pending(timeline, op))
        *SB_APPEND(runs->pending) = sb_op_hold(op);
}

static int by_start(const void *left, const void *right)
{
    const struct sb_work_run *a = left, *b = right;
    return a->start_ns != b->start_ns ? sb_order(a->start_ns, b->start_ns)
                                      : sb_order(a->enqueued_ns, b->enqueued_ns);
}

void sb_find_work_runs(struct sb_work_runs *runs, struct sb_tracker *tracker, uint64_t until_ns)
{
    struct sb_timeline *timeline = &tracker->timeline;
    SB_LIST(struct sb_timed_op) batch = {0};
    __typeof__(runs->pending) earlier = runs->pending;
    runs->pending = (__typeof__(earlier)){0};
    SB_EACH (op, earlier)
        SB_APPEND(batch)->op = *op;
    for (size_t i = first_new(runs, timeline);
         i < timeline->ops.count && timeline->ops.items[i]->entered_ns <= until_ns; i++) {
        SB_APPEND(batch)->op = timeline->ops.items[i];
        runs->last_sequence = timeline->ops.items[i]->sequence;
    }
    SB_EACH (timed, batch)
        timed->known_end_ns = known_end_ns(timeline, timed->op, until_ns);

    sb_estimate_run_times(&runs->kinds, batch.items, batch.count);
    SB_EACH (timed, batch)
        add_run(runs, timeline, timed->op);
    sb_doubt_crowded_runs(timeline, batch.items, batch.count);
    SB_SORT(runs->found, by_start);
    SB_EACH (op, earlier)
        sb_op_release(*op);
    free((void *)earlier.items);
    free(batch.items);
}

const struct sb_op *sb_next_work(const struct sb_work_runs *runs, const struct sb_tracker *tracker)
{
    for (size_t i = first_new(runs, &tracker->timeline); i < tracker->timeline.ops.count; i++)
        if (tracker->timeline.ops.items[i]->descriptor)
            return tracker->timeline.ops.items[i];
    return NULL;
}

void sb_work_runs_free(struct sb_work_runs *runs)
{
    SB_EACH (op, runs->pending)
        sb_op_release(*op);
    free((void *)runs->pending.items);
    free(runs->found.items);
    sb_work_kinds_free(&runs->kinds);
}
