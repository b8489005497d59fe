#include "analysis/idle/runs.h"

#include <stdlib.h>

#define SHORTEST_RUN_NS 1000

/* Runs are reckoned from their launch's return, though work starts a little later and its mark
 * shows the end later still. That matters only for work that is over soon after its launch. */
#define SEEN_PENDING_LATER_NS (3 * SB_US)
#define SEEN_DONE_LATER_NS (4 * SB_US)
#define SOON_NS (200 * SB_US)

/* A wait may return this much later than usual. One late return must not lengthen every run of its
 * kind. */
#define WAIT_JITTER_NS (30 * SB_US)

#define MOST_UNSEEN_TIMES 4

#define LONGEST_BOOKKEEPING_NS SB_MS

/* The part of a blocking copy in which nothing moves. */
#define COPY_SETUP_NS (10 * SB_US)
#define SLOWEST_BYTES_PER_NS 1

/* A graph that CUPTI shows nothing of for this long has nodes that it does not trace. */
#define UNTRACED_NS SB_MS

/* Operations of one name and size from one line. Those that were queued behind others are apart:
 * their start is less sure, and one grid may serve a small batch here and a large one there. */
struct sb_work_kind {
    uint64_t typical_ns;
    uint64_t count;
    uint64_t
        poll_interval_ns; /* of the poll that set typical_ns, if that found one still running */
    bool was_seen_running;
};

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

static uint64_t ready_ns(const struct sb_op *op)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < sb_op_edge_count(op); i++)
        ns = sb_max(ns, sb_op_edge(op, i).op->worked_until_ns);
    return ns;
}

/* Work with no mark behind it is never seen to end, which does not show that it runs. */
static bool is_pending(struct sb_timeline *timeline, const struct sb_op *op)
{
    if (sb_op_is_bounded(op) || op->given_up || op->activities.count)
        return false;
    const struct sb_stream_state *stream = sb_timeline_stream(timeline, op->stream);
    return !op->returned_ns || stream->marked_done < stream->marked.count;
}

static struct sb_work_kind *kind_of(struct sb_work_runs *runs, struct sb_tracker *tracker,
                                    const struct sb_op *op, bool was_queued)
{
    const uint32_t *grid = op->detail.launch.geometry.grid;
    bool moves_bytes = sb_action_moves_bytes(op->action);
    uint64_t size = op->action == SB_ACTION_KERNEL ? (uint64_t)grid[0] * grid[1] * grid[2]
                    : moves_bytes                  ? op->detail.copy.bytes
                                                   : 0;
    struct sb_work_kind *kind =
        SB_ITEM_FOR(&runs->index,
                    SB_KEY(SB_WORD(op->descriptor->key.name), SB_WORD(op->descriptor->key.site),
                           __builtin_clzll(size | 1), was_queued),
                    runs->kinds);
    if (!kind->typical_ns)
        kind->typical_ns =
            sb_max(sb_minus_or_zero(sb_least_duration(&tracker->baselines, op), SEEN_DONE_LATER_NS),
                   SHORTEST_RUN_NS);
    return kind;
}

static uint64_t less_latency(const struct sb_op *op, uint64_t seen_ns, uint64_t later_ns)
{
    return seen_ns < op->from_ns + SOON_NS ? sb_minus_or_zero(seen_ns, later_ns) : seen_ns;
}

/* Most operations run between two polls. Each poll still bounds one of them from below or above,
 * and the usual length of its kind is moved to every bound that it breaks. */
static void learn(struct sb_work_kind *kind, uint64_t least_ns, uint64_t most_ns)
{
    kind->count++;
    if (kind->typical_ns < least_ns) {
        /* A run that is far longer than so many polls ever saw is a freak. */
        kind->poll_interval_ns = most_ns - least_ns;
        uint64_t unseen_ns = sb_min(kind->poll_interval_ns, SB_SECOND) / kind->count;
        kind->typical_ns = sb_min(least_ns, 2 * kind->typical_ns + MOST_UNSEEN_TIMES * unseen_ns);
        kind->was_seen_running = true;
    } else if (!kind->was_seen_running && kind->typical_ns / 2 > most_ns) {
        /* The first guess came from runs that are unlike these. */
        kind->typical_ns = SHORTEST_RUN_NS;
    } else if (kind->typical_ns > most_ns) {
        kind->typical_ns = sb_max(sb_max(most_ns, kind->typical_ns / 2), SHORTEST_RUN_NS);
        kind->poll_interval_ns = 0;
    }
}

/* The longest that polls have seen one run falls short of its length by the polls' interval over
 * the number of runs, on average. */
static uint64_t expected_ns(const struct sb_work_kind *kind)
{
    return kind->typical_ns + kind->poll_interval_ns / (kind->count + 1);
}

static uint64_t estimate_end(struct sb_work_runs *runs, struct sb_tracker *tracker,
                             const struct sb_op *op, uint64_t start_ns)
{
    uint64_t high_ns = sb_max(less_latency(op, op->latest_ns, SEEN_DONE_LATER_NS), start_ns);
    uint64_t low_ns =
        sb_clamp(less_latency(op, op->earliest_ns, SEEN_PENDING_LATER_NS), start_ns, high_ns);
    if (op->suggested_ns)
        high_ns = sb_clamp(less_latency(op, op->suggested_ns, SEEN_DONE_LATER_NS), low_ns, high_ns);
    uint64_t sure_ns = low_ns;
    /* A wait that went on long after this had ended was held by something else. */
    if (op->suggests_end && sb_op_is_bounded(op) &&
        op->suggested_ns <= op->latest_ns + sb_minus_or_zero(op->latest_ns, low_ns)) {
        sure_ns = sb_max(low_ns, sb_minus_or_zero(high_ns, WAIT_JITTER_NS));
        low_ns = high_ns;
    }

    struct sb_work_kind *kind = kind_of(runs, tracker, op, start_ns > op->returned_ns);
    uint64_t end_ns = start_ns + (runs->is_learning ? kind->typical_ns : expected_ns(kind));
    if (runs->is_learning)
        learn(kind, sure_ns - start_ns, high_ns - start_ns);
    /* One that is out of the usual is likely to be out by as much again. */
    uint64_t room_ns = (high_ns - low_ns) / 2;
    if (end_ns < low_ns)
        end_ns = low_ns + sb_min(room_ns, low_ns - end_ns);
    else if (end_ns > high_ns)
        end_ns = high_ns - sb_min(room_ns, end_ns - high_ns);
    return sb_max(end_ns, sb_min(start_ns + SHORTEST_RUN_NS, op->latest_ns));
}

/* Those are conditional nodes and host functions. */
static void take_in_untraced_nodes(const struct sb_op *op, struct sb_work_run *run)
{
    uint64_t could_start_ns = sb_max(op->from_ns, ready_ns(op));
    if (run->start_ns > could_start_ns + UNTRACED_NS)
        run->start_ns = could_start_ns;
    if (!op->ambiguous && op->earliest_ns > run->end_ns + UNTRACED_NS)
        run->end_ns = op->earliest_ns;
}

static uint64_t longest_copy_ns(const struct sb_op *op)
{
    return SHORTEST_RUN_NS + sb_min(op->detail.copy.bytes, SB_MAX_TIME_NS) / SLOWEST_BYTES_PER_NS;
}

static struct sb_work_run run_of(struct sb_work_runs *runs, struct sb_tracker *tracker,
                                 const struct sb_op *op, uint64_t until_ns)
{
    struct sb_work_run run = {.start_ns = op->from_ns,
                              .enqueued_ns = op->returned_ns ? op->returned_ns : SB_NEVER,
                              .thread = op->thread,
                              .stack = op->place.stack};
    bool runs_in_call = op->from_ns < op->returned_ns && sb_action_moves_bytes(op->action);
    if (op->activities.count) {
        run.start_ns = SB_NEVER;
        SB_EACH (activity, op->activities) {
            run.start_ns = sb_min(run.start_ns, activity->start_ns);
            run.end_ns = sb_max(run.end_ns, activity->end_ns);
        }
        if (op->action == SB_ACTION_GRAPH)
            take_in_untraced_nodes(op, &run);
    } else if (is_pending(&tracker->timeline, op)) {
        run.end_ns = sb_max(until_ns, run.start_ns);
    } else if (op->finished_in_call) {
        run.end_ns = op->latest_ns;
        run.start_ns = sb_min(sb_max(op->from_ns, ready_ns(op)) + COPY_SETUP_NS,
                              sb_minus_or_zero(run.end_ns, SHORTEST_RUN_NS));
        if (sb_action_moves_bytes(op->action))
            run.start_ns = sb_max(run.start_ns, sb_minus_or_zero(run.end_ns, longest_copy_ns(op)));
    } else {
        if (runs_in_call)
            run.start_ns = sb_min(op->from_ns + COPY_SETUP_NS, op->returned_ns);
        uint64_t start_ns = sb_max(sb_max(run.start_ns, op->returned_ns), ready_ns(op));
        run.end_ns = estimate_end(runs, tracker, op, sb_min(start_ns, op->latest_ns));
    }
    return run;
}

/* JAX follows each operation with a host function that only notes its end. */
static bool is_bookkeeping(struct sb_timeline *timeline, const struct sb_op *op,
                           const struct sb_work_run *run)
{
    return op->action == SB_ACTION_CALLBACK && !is_pending(timeline, op) &&
           run->end_ns < sb_max(op->from_ns, ready_ns(op)) + LONGEST_BOOKKEEPING_NS;
}

static void add_run(struct sb_work_runs *runs, struct sb_tracker *tracker, struct sb_op *op,
                    uint64_t until_ns)
{
    if (!op->descriptor) {
        op->worked_until_ns = ready_ns(op);
        return;
    }
    struct sb_work_run run = run_of(runs, tracker, op, until_ns);
    op->worked_until_ns = run.end_ns;
    if (runs->is_learning || is_bookkeeping(&tracker->timeline, op, &run))
        return;
    *SB_APPEND(runs->found) = run;
    if (is_pending(&tracker->timeline, op))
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
    __typeof__(runs->pending) earlier = runs->pending;
    runs->pending = (__typeof__(earlier)){0};
    SB_EACH (op, earlier) {
        add_run(runs, tracker, *op, until_ns);
        sb_op_release(*op);
    }
    free((void *)earlier.items);

    struct sb_op **ops = tracker->timeline.ops.items;
    size_t first = first_new(runs, &tracker->timeline);
    size_t end = first;
    while (end < tracker->timeline.ops.count && ops[end]->entered_ns <= until_ns)
        end++;
    runs->is_learning = true;
    for (size_t i = first; i < end; i++)
        add_run(runs, tracker, ops[i], until_ns);
    runs->is_learning = false;
    for (size_t i = first; i < end; i++) {
        add_run(runs, tracker, ops[i], until_ns);
        runs->last_sequence = ops[i]->sequence;
    }
    SB_SORT(runs->found, by_start);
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
    free(runs->kinds.items);
    sb_index_clear(&runs->index);
}
