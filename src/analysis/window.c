#include "analysis/window.h"

#include "analysis/blame/node_origins.h"
#include "analysis/timeline/calls.h"

#include <stdlib.h>
#include <string.h>

/* Blame runs a window behind the reader, so that it knows how a call's operations ended and what
 * such calls usually cost. CUPTI's records come later than the watcher's, and need a longer one. */
#define WINDOW_CALLS 32768
#define CUPTI_WINDOW_CALLS 131072

/* A few calls can have any number of activity records or samples, so this many cut the window
 * short. */
#define MAX_ACTIVITIES 393216

/* Twice the time between the shim's flushes. Only an activity record that shares CUPTI's buffer
 * with pending work comes later than this. */
#define ACTIVITY_DELAY_NS (500 * SB_MS)

/* Operations that are never seen to end, as when there is no watcher, are let go beyond this. */
#define MAX_OPS 400000

static int by_start(const void *left, const void *right)
{
    return sb_order(((const struct sb_interval *)left)->start_ns,
                    ((const struct sb_interval *)right)->start_ns);
}

static void merge_migrations(struct sb_pass *pass, uint64_t horizon_ns)
{
    SB_SORT(pass->tracker.migrations, by_start);
    struct sb_interval *merged = pass->tracker.migrations.items;
    size_t count = 0;
    SB_EACH (next, pass->tracker.migrations) {
        if (count && next->start_ns <= merged[count - 1].end_ns)
            merged[count - 1].end_ns = sb_max(merged[count - 1].end_ns, next->end_ns);
        else if (next->end_ns > horizon_ns)
            merged[count++] = *next;
    }
    pass->tracker.migrations.count = count;
}

static void learn_durations(struct sb_pass *pass, uint64_t until_ns)
{
    SB_EACH (op, pass->tracker.timeline.ops) {
        if ((*op)->sequence <= pass->studied_ops)
            continue;
        if ((*op)->entered_ns > until_ns)
            break;
        sb_learn_op_duration(&pass->tracker.baselines, *op);
        pass->studied_ops = (*op)->sequence;
    }
}

static void study(struct sb_pass *pass, size_t count)
{
    struct sb_call *calls = pass->tracker.window.items;
    if (pass->tracker.timeline.activity_count)
        sb_pair_graph_nodes(&pass->tracker);
    sb_names_catch_up(&pass->input);
    sb_timeline_settle_joins(&pass->tracker.timeline);
    sb_loading_confirm(&pass->tracker.loading, false);
    merge_migrations(pass, 0);
    for (size_t i = pass->tracker.studied; i < count; i++)
        sb_learn_from_call(&pass->tracker, &calls[i]);
    /* First, so that nothing is learnt from an end that only a guess about a call has set. */
    learn_durations(pass,
                    count < pass->tracker.window.count ? calls[count].exit.return_ns : SB_NEVER);
    for (size_t i = pass->tracker.studied; i < count; i++)
        sb_judge_call(&pass->tracker, &calls[i]);
    pass->tracker.studied = sb_max(pass->tracker.studied, count);
}

struct sweep {
    struct sb_pass *pass;
    uint64_t horizon_ns; /* no call in the window began before this */
    SB_LIST(uint64_t) open_since_ns;
    size_t excess;
    uint64_t first_kept_ns;
};

static bool is_needed(const struct sweep *sweep, const struct sb_op *op)
{
    uint64_t last_ns = sb_max(op->latest_ns, op->entered_ns);
    if (last_ns >= sweep->horizon_ns && sweep->horizon_ns != SB_NEVER)
        return true;
    SB_EACH (since_ns, sweep->open_since_ns)
        if (op->entered_ns <= *since_ns && *since_ns <= last_ns)
            return true;
    return false;
}

static bool retire(struct sb_op *op, void *data)
{
    struct sweep *sweep = data;
    struct sb_pass *pass = sweep->pass;
    bool is_surplus = sweep->excess > 0;
    sweep->excess -= is_surplus;
    bool is_lost = is_surplus || (op->given_up && op->earliest_ns < sweep->horizon_ns);
    if (!sb_op_is_bounded(op) && is_lost && (op->returned_ns || !op->descriptor))
        op->latest_ns = sb_max(op->earliest_ns, op->from_ns);
    if (!sb_op_is_bounded(op) || (op->descriptor && !op->returned_ns) ||
        (!is_surplus && is_needed(sweep, op))) {
        if (op->descriptor && sweep->horizon_ns != SB_NEVER)
            sweep->first_kept_ns = sb_min(sweep->first_kept_ns, op->entered_ns);
        return false;
    }
    sb_resolve(&pass->tracker.timeline, &pass->tracker.baselines, op);
    sb_rules_take_op(pass->rules, op);
    sb_count_kernels(&pass->kernels, op);
    sb_observe_retirement(pass->observing, op);
    if (op->descriptor) {
        uint32_t context = pass->input.definitions->streams.items[op->stream].context;
        sb_devices_add(&pass->devices, &pass->input, context, op);
        sb_rank_pass_take_op(pass->rank, op);
    }
    return true;
}

/* Lets go of all that ended before a time, and that no call still to be blamed can have waited for.
 * SB_NEVER is for the recording's end. */
static void forget_past(struct sb_pass *pass, uint64_t before_ns)
{
    struct sweep sweep = {
        .pass = pass,
        .horizon_ns = before_ns,
        .excess = sb_minus_or_zero(pass->tracker.timeline.ops.count, MAX_OPS),
        .first_kept_ns = SB_NEVER,
    };
    SB_EACH (call, pass->tracker.window)
        sweep.horizon_ns = sb_min(sweep.horizon_ns, call->entry.entry_ns);
    SB_EACH (thread, pass->tracker.threads)
        if (thread->is_open && before_ns != SB_NEVER)
            *SB_APPEND(sweep.open_since_ns) = thread->open.entry.entry_ns;
    sb_timeline_sweep(&pass->tracker.timeline, retire, &sweep);
    free(sweep.open_since_ns.items);
    sb_devices_count(&pass->devices, &pass->input, &pass->job->idle_index, sweep.first_kept_ns);
    if (before_ns != SB_NEVER)
        sb_rank_pass_advance(pass->rank, sb_min(sweep.first_kept_ns, sweep.horizon_ns));

    merge_migrations(pass, sweep.horizon_ns);
    size_t kept = 0;
    SB_EACH (call, pass->tracker.long_calls)
        if (call->return_ns >= sweep.horizon_ns)
            pass->tracker.long_calls.items[kept++] = *call;
    pass->tracker.long_calls.count = kept;
}

static void blame(struct sb_pass *pass, size_t count, bool is_last)
{
    uint64_t until_ns = is_last ? pass->input.now_ns : 0;
    struct sb_call *calls = pass->tracker.window.items;
    for (size_t i = 0; i < count; i++)
        until_ns = sb_max(until_ns, calls[i].exit.return_ns);
    sb_idling_begin_round(pass->idling, until_ns, is_last);
    sb_stepping_begin_round(pass->stepping, is_last);
    for (size_t i = 0; i < count; i++) {
        /* The runtime's own clean-up at exit finds the driver already shut down. */
        if (calls[i].exit.result != SB_RESULT_DEINITIALIZED && !calls[i].is_taken_over)
            sb_blame_call(&pass->grouping, &calls[i]);
        sb_call_release(&calls[i]);
    }
    sb_blame_outside_waits(&pass->grouping, SB_NEVER);
    sb_idling_end_round(pass->idling);
    if (!is_last)
        sb_stepping_end_round(pass->stepping, until_ns);
    if (!count)
        return;
    pass->tracker.window.count -= count;
    pass->tracker.studied -= count;
    pass->tracker.blamed_count += count;
    memmove(calls, calls + count, pass->tracker.window.count * sizeof *calls);
}

static size_t activities_held(const struct sb_pass *pass)
{
    return pass->tracker.timeline.activity_count + pass->tracker.migrations.count +
           sb_idling_samples_held(pass->idling);
}

/* Blaming a call settles its operation if that has ended, which then takes no more activity
 * records. Work that is still pending must not hold the window up, as it may never end. */
static bool has_its_activities(const struct sb_call *call, uint64_t delivered_ns)
{
    const struct sb_op *op = call->op;
    return call->exit.return_ns < delivered_ns &&
           (!op || !sb_op_is_bounded(op) || op->latest_ns < delivered_ns);
}

/* Goes by time, as any number of calls can follow a wait before its last activity records have
 * come. */
static void make_room_for_activities(struct sb_pass *pass)
{
    uint64_t delivered_ns = sb_minus_or_zero(pass->input.now_ns, ACTIVITY_DELAY_NS);
    size_t count = 0;
    while (count < pass->tracker.window.count &&
           has_its_activities(&pass->tracker.window.items[count], delivered_ns))
        count++;
    study(pass, count);
    blame(pass, count, false);
    forget_past(pass, sb_min(delivered_ns, sb_idling_needs_from_ns(pass->idling)));
    /* If little could go, trying again for each new activity record would be quadratic. */
    pass->next_room_at_activities = activities_held(pass) + activities_held(pass) / 4;
}

void sb_window_advance(struct sb_pass *pass)
{
    size_t count = pass->tracker.window.count;
    if (count >= (pass->takes_activities ? CUPTI_WINDOW_CALLS : WINDOW_CALLS)) {
        study(pass, count - count / 4);
        blame(pass, count / 2, false);
        forget_past(pass, sb_min(pass->input.now_ns, sb_idling_needs_from_ns(pass->idling)));
    } else if (activities_held(pass) >= sb_max(MAX_ACTIVITIES, pass->next_room_at_activities)) {
        make_room_for_activities(pass);
    }
}

void sb_window_blame_all(struct sb_pass *pass)
{
    sb_timeline_settle_joins(&pass->tracker.timeline);
    sb_loading_confirm(&pass->tracker.loading, true);
    study(pass, pass->tracker.window.count);
    blame(pass, pass->tracker.window.count, true);
}

void sb_window_forget_all(struct sb_pass *pass)
{
    forget_past(pass, SB_NEVER);
    SB_EACH (unfinished, pass->tracker.timeline.ops)
        sb_count_kernels(&pass->kernels, *unfinished);
    sb_end_kernel_count(&pass->kernels, &pass->input, &pass->job->kernels);
}
