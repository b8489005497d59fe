#include "analysis/timeline/awaited_ends.h"

#include <stdlib.h>

#define MAX_JOINS_SUGGESTED 64

/* Work that is further back than this is placed by its polls alone. */
#define MAX_FORECAST_DEPTH 256

struct suggestion {
    const struct sb_call *call;
    bool outlasted;
    unsigned joins;
    SB_LIST(struct sb_op *) last_work; /* of each stream that was awaited */
};

static void suggest(struct suggestion *suggestion, const struct sb_op *op)
{
    const struct sb_call *call = suggestion->call;
    for (size_t i = 0; i < sb_op_edge_count(op); i++) {
        struct sb_op *awaited = sb_op_edge(op, i).op;
        if (awaited->latest_ns <= call->entry.entry_ns || awaited->suggested_ns)
            continue;
        awaited->suggested_ns = sb_minus_or_zero(call->exit.return_ns, call->baseline_ns);
        awaited->suggests_end = suggestion->outlasted;
        if (call->action == SB_ACTION_SYNCHRONIZE)
            awaited->early_cost_ns =
                (uint32_t)sb_min(sb_minus_or_zero(call->baseline_ns, SB_US), SB_WAIT_JITTER_NS);
        awaited->suggests_weakly = sb_call_ns(call) < call->baseline_ns + SB_WAIT_JITTER_NS;
        if (!awaited->descriptor && ++suggestion->joins < MAX_JOINS_SUGGESTED)
            suggest(suggestion, awaited);
        else if (awaited->descriptor && awaited->suggests_end && sb_op_is_bounded(awaited))
            *SB_APPEND(suggestion->last_work) = awaited;
    }
}

static uint64_t end_from(struct sb_baselines *baselines, const struct sb_op *op, uint64_t start_ns)
{
    uint64_t low_ns = sb_min(sb_max(start_ns, sb_op_seen_pending_ns(op)), op->latest_ns);
    uint64_t ns = sb_min(sb_likely_duration(baselines, op), SB_MAX_TIME_NS);
    if (!ns)
        return sb_middle(low_ns, op->latest_ns);
    /* What has outrun its usual length may go on as long again. */
    uint64_t overrun_ns = sb_minus_or_zero(low_ns, start_ns + ns);
    return sb_min(sb_max(start_ns + ns, low_ns + sb_min(overrun_ns, ns)), op->latest_ns);
}

/* By the polls and by durations seen elsewhere. Unlike sb_resolve it settles nothing, since later
 * waits have yet to be judged. */
static uint64_t forecast_end(struct sb_baselines *baselines, struct sb_op *op, unsigned depth)
{
    if (op->resolved)
        return op->end_ns;
    if (!sb_op_is_bounded(op))
        return 0;
    if (op->forecast_ns || depth == MAX_FORECAST_DEPTH)
        return op->forecast_ns ? op->forecast_ns : op->earliest_ns;
    uint64_t start_ns = op->descriptor ? op->from_ns : 1;
    for (size_t i = 0; i < sb_op_edge_count(op); i++)
        start_ns = sb_max(start_ns, forecast_end(baselines, sb_op_edge(op, i).op, depth + 1));
    op->forecast_ns = sb_max(op->descriptor ? end_from(baselines, op, start_ns) : start_ns, 1);
    return op->forecast_ns;
}

/* A wait for several streams ends with one of them. The others' last work must not be drawn out to
 * its return, though no poll came between. */
static void keep_last_to_end(struct sb_baselines *baselines, const struct suggestion *suggestion)
{
    uint64_t last_ns = 0;
    SB_EACH (op, suggestion->last_work)
        last_ns = sb_max(last_ns, forecast_end(baselines, *op, 0));
    SB_EACH (op, suggestion->last_work)
        (*op)->suggests_end = forecast_end(baselines, *op, 0) + SB_WAIT_JITTER_NS >= last_ns;
}

void sb_suggest_ends(struct sb_baselines *baselines, const struct sb_call *call, bool outlasted)
{
    struct suggestion suggestion = {.call = call, .outlasted = outlasted};
    suggest(&suggestion, call->awaited);
    if (suggestion.last_work.count > 1)
        keep_last_to_end(baselines, &suggestion);
    free((void *)suggestion.last_work.items);
}
