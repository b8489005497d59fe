#include "analysis/kernels/batch.h"

#include <stdlib.h>

#define SEEN_PENDING_LATER_NS (3 * SB_US)

#define UNBOUNDED ((double)SB_MAX_TIME_NS * 4)

uint64_t sb_ready_to_work_ns(const struct sb_op *op)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < sb_op_edge_count(op); i++)
        ns = sb_max(ns, sb_op_edge(op, i).op->worked_until_ns);
    return ns;
}

uint64_t sb_handed_over_ns(const struct sb_op *op)
{
    /* A launch that waits for its own work, as under CUDA_LAUNCH_BLOCKING, returns after it. */
    uint64_t ns = sb_action_moves_bytes(op->action) ? op->returned_ns : op->from_ns;
    return sb_min(sb_max(op->from_ns, ns), op->latest_ns);
}

uint64_t sb_sure_low_ns(const struct sb_work *work)
{
    return sb_max(work->low_ns,
                  work->ends_a_wait ? sb_minus_or_zero(work->high_ns, SB_WAIT_JITTER_NS) : 0);
}

static uint64_t less_latency(const struct sb_op *op, uint64_t seen_ns, uint64_t later_ns)
{
    return seen_ns < op->from_ns + SB_SOON_NS ? sb_minus_or_zero(seen_ns, later_ns) : seen_ns;
}

static void bound_end(struct sb_work *work)
{
    const struct sb_op *op = work->op;
    uint64_t from_ns = sb_handed_over_ns(op);
    /* What was given up on is taken to have ended when it was last seen. */
    uint64_t done_ns = sb_op_is_bounded(op) || !op->given_up ? op->latest_ns : op->earliest_ns;
    work->high_ns =
        sb_clamp(less_latency(op, done_ns, SB_SEEN_DONE_LATER_NS), from_ns, SB_MAX_TIME_NS);
    work->low_ns =
        sb_clamp(less_latency(op, op->earliest_ns, SEEN_PENDING_LATER_NS), from_ns, work->high_ns);
    if (op->suggested_ns)
        work->high_ns =
            sb_clamp(less_latency(op, op->suggested_ns + op->early_cost_ns, SB_SEEN_DONE_LATER_NS),
                     work->low_ns, work->high_ns);
    /* A wait that went on long after this had ended was held by something else. */
    work->ends_a_wait =
        op->suggests_end && sb_op_is_bounded(op) &&
        op->suggested_ns <= op->latest_ns + sb_minus_or_zero(op->latest_ns, work->low_ns);
    /* A wait that follows a pause is slow by itself, and shows nothing of work long out of sight.
     */
    if (op->suggests_weakly && work->high_ns > work->low_ns + 2 * SB_WAIT_JITTER_NS)
        work->ends_a_wait = false;
}

/* Of the predecessors in the batch, the one that was seen pending last is taken to end last. */
static void find_predecessor(struct sb_batch *batch, struct sb_work *work)
{
    const struct sb_work *last = NULL;
    uint64_t rival_ns = 0;
    for (size_t i = 0; i < sb_op_edge_count(work->op); i++) {
        const struct sb_op *op = sb_op_edge(work->op, i).op;
        const struct sb_work *other = op->own.place ? &batch->works[op->own.place - 1] : NULL;
        if (!other) {
            work->launch_ns = sb_max(work->launch_ns, op->worked_until_ns);
        } else if (!last || other->low_ns > last->low_ns) {
            rival_ns = sb_max(rival_ns, last ? last->high_ns : 0);
            last = other;
        } else if (other != last) {
            rival_ns = sb_max(rival_ns, other->high_ns);
        }
    }
    if (!last || sb_max(rival_ns, last->high_ns) <= work->launch_ns)
        return;
    work->before = last;
    work->has_rival = rival_ns > sb_max(last->low_ns, work->launch_ns) ||
                      (!last->is_estimated && last->has_rival);
    /* These stand for a join, and an operation's own polls replace them. */
    work->low_ns = sb_first_start_ns(work);
    work->high_ns = sb_max(rival_ns, last->high_ns);
}

static double since_origin(const struct sb_batch *batch, uint64_t ns)
{
    return (double)((int64_t)sb_min(ns, SB_MAX_TIME_NS) - (int64_t)batch->origin_ns);
}

/* A poll counts only for the operation that it found running and for the one before. That the
 * others ended earlier or later follows, and would count as evidence again. */
static void make_link(struct sb_batch *batch, const struct sb_work *work,
                      struct sb_chain_link *link)
{
    link->low_ns = -UNBOUNDED;
    link->high_ns = UNBOUNDED;
    link->launch_ns = since_origin(batch, work->launch_ns);
    link->before = work->before ? &batch->links[work->before - batch->works] : NULL;
    if (!work->is_estimated)
        return;
    if (sb_sure_low_ns(work) > sb_first_start_ns(work))
        link->low_ns = since_origin(batch, sb_sure_low_ns(work));
    link->high_ns = since_origin(batch, work->high_ns);
    if (work->before && work->before->high_ns == work->high_ns)
        link->before->high_ns = UNBOUNDED;
}

static void add_work(struct sb_batch *batch, const struct sb_timed_op *timed, struct sb_work *work)
{
    struct sb_op *op = work->op = timed->op;
    op->own = (struct sb_own_time){0};
    op->worked_until_ns = timed->known_end_ns;
    if (timed->known_end_ns)
        return;
    work->is_estimated = op->descriptor;
    work->launch_ns = op->descriptor ? sb_handed_over_ns(op) : 0;
    find_predecessor(batch, work);
    work->is_linked = work->is_estimated || work->before;
    if (work->is_estimated) {
        bound_end(work);
        work->launch_ns = sb_min(work->launch_ns, work->high_ns);
    }
    if (work->is_linked)
        op->own.place = (uint32_t)(work - batch->works) + 1;
    else
        op->worked_until_ns = work->launch_ns;
}

struct sb_batch sb_link_batch(const struct sb_timed_op *ops, size_t count)
{
    struct sb_batch batch = {
        .works = sb_allocate(count * sizeof *batch.works),
        .links = sb_allocate(count * sizeof *batch.links),
        .lengths = (struct sb_length **)sb_allocate(count * sizeof *batch.lengths),
        .count = count,
        .origin_ns = sb_min(ops[count - 1].op->entered_ns, SB_MAX_TIME_NS),
    };
    for (size_t i = 0; i < count; i++) {
        add_work(&batch, &ops[i], &batch.works[i]);
        make_link(&batch, &batch.works[i], &batch.links[i]);
    }
    return batch;
}

void sb_batch_free(struct sb_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        batch->works[i].op->own.place = 0;
    free(batch->works);
    free(batch->links);
    free((void *)batch->lengths);
}
